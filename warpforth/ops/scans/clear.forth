\! kernel clear -- zeroes the trees and the tickets before a single pass
\! param CELLS i64[N]
\! param N i32
\! grid N 256 CEIL/
\! block 256 fixed
\! input CELLS 1 2 3
\! expect CELLS 0 0 0

GLOBAL-ID N < IF  0 GLOBAL-ID CELLS[]!  THEN
