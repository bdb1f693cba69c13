\! kernel sha256 -- a thread hashes each message, which is already padded to whole blocks of 64 bytes
\! param MESSAGES u32[COUNT,BLOCKS,16]
\! param ROUND-CONSTANTS u32[64]
\! param DIGESTS u32[COUNT,8]
\! param COUNT i32
\! param BLOCKS i32
\! private STATE u32[8]
\! private W u32[16] -- the latest words of the schedule
\! grid COUNT 128 CEIL/
\! block 128

: low ( n -- u )  $FFFFFFFF AND ;
: rotr { x n -- u }  x n RSHIFT  x 32 n - LSHIFT  OR low ;
: w@ ( round -- u )  15 AND W[]@ ;

: small-sigma0 { x -- u }  x 7 rotr  x 18 rotr XOR  x 3 RSHIFT XOR ;
: small-sigma1 { x -- u }  x 17 rotr  x 19 rotr XOR  x 10 RSHIFT XOR ;
: big-sigma0 { x -- u }  x 2 rotr  x 13 rotr XOR  x 22 rotr XOR ;
: big-sigma1 { x -- u }  x 6 rotr  x 11 rotr XOR  x 25 rotr XOR ;
: choice { x y z -- u }  x y AND  x INVERT z AND  XOR ;
: majority { x y z -- u }  x y AND  x z AND XOR  y z AND XOR ;

: extend { t -- }  t 2 - w@ small-sigma1  t 7 - w@ +  t 15 - w@ small-sigma0 +  t 15 AND W[] +! ;

: round { a b c d e f g h t -- a b c d e f g h }
  h  e big-sigma1 +  e f g choice +  t ROUND-CONSTANTS[]@ +  t w@ + { t1 }
  t1  a big-sigma0 +  a b c majority + low  a b c  d t1 + low  e f g ;

: compress ( -- )
  0 STATE[]@  1 STATE[]@  2 STATE[]@  3 STATE[]@  4 STATE[]@  5 STATE[]@  6 STATE[]@  7 STATE[]@
  64 0 UNROLL DO  I 16 >= IF I extend THEN  I round  LOOP
  7 STATE[] +!  6 STATE[] +!  5 STATE[] +!  4 STATE[] +!  3 STATE[] +!  2 STATE[] +!  1 STATE[] +!  0 STATE[] +! ;

GLOBAL-ID { message }
message COUNT >= IF EXIT THEN
$6A09E667 $BB67AE85 $3C6EF372 $A54FF53A  0 STATE[] []4!
$510E527F $9B05688C $1F83D9AB $5BE0CD19  4 STATE[] []4!
BLOCKS 0 +DO
  16 0 UNROLL DO  message J I MESSAGES[]@ BSWAP32  I W[]!  LOOP
  compress
LOOP
8 0 UNROLL DO  I STATE[]@  message I DIGESTS[]!  LOOP
