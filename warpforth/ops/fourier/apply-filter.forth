\! kernel apply-filter -- multiplies spectra by a filter's, and leaves conjugates, for a forward transform to invert
\! type T f32
\! precision T
\! include complex
\! param SPECTRA T[SIGNALS,LENGTH,2]
\! param FILTER T[LENGTH,2]
\! param SIGNALS i64
\! param LENGTH i32
\! param SIGNALS-EACH i32 -- for a thread
\! grid SIGNALS SIGNALS-EACH CEIL/  LENGTH 128 CEIL/ *
\! block 128 fixed
\! input SIGNALS-EACH 1
\! input SPECTRA 1 2  3 4
\! input FILTER 0 1
\! expect SPECTRA -2 -1  -4 -3

BID-X LENGTH 128 CEIL/ /MOD  SIGNALS-EACH * { part first }
part 128 * TID-X + { point }
point LENGTH >= IF  EXIT  THEN
point 0 FILTER[] Z@ { re im }
first SIGNALS-EACH + SIGNALS MIN  first +DO
  I point 0 SPECTRA[]  DUP Z@ re im Z* ZCONJ  ROT Z!
LOOP
