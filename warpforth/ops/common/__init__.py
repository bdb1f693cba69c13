"""The Forth libraries and the sizing rules that several families of ops share."""
