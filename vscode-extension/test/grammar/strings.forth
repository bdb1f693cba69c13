\ SYNTAX TEST "source.warpforth" "strings in sample data"

\! input TEXT "a -- b \" ( c" 10 -- the text
\             ^^^^^^^^^^^^^^^ string.quoted.double.warpforth
\                     ^^ constant.character.escape.warpforth
\                             ^^ constant.numeric.warpforth
\                                ^^^^^^^^^^^ comment.line.documentation.warpforth
