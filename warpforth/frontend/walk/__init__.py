"""The one walk over symbolic values, which checks a word's stack and builds its graph."""
