\! kernel sha256 -- the SHA-256 digest of a text, as FIPS 180-4 defines it
\! param TEXT u8[N]
\! param DIGEST u32[8] -- also the running state
\! param N i32
\! private W u32[16] -- the latest words of the message schedule
\! input TEXT "The quick brown fox jumps over the lazy dog"
\! expect DIGEST $D7A8FBB3 $07D78094 $69CA9ABC $B0082E4F $8D5651E4 $6D3CDB76 $2D02D0BF $37C9E592

\ One thread hashes the whole text. The sums need no masks: the rotates and the stores read only their low 32 bits,
\ so that is all that the compiler computes.

\ The fractions of the square roots of the first 8 primes, and of the cube roots of the first 64.
CREATE SQUARE-ROOTS
$6A09E667 , $BB67AE85 , $3C6EF372 , $A54FF53A , $510E527F , $9B05688C , $1F83D9AB , $5BE0CD19 ,
CREATE CUBE-ROOTS
$428A2F98 , $71374491 , $B5C0FBCF , $E9B5DBA5 , $3956C25B , $59F111F1 , $923F82A4 , $AB1C5ED5 ,
$D807AA98 , $12835B01 , $243185BE , $550C7DC3 , $72BE5D74 , $80DEB1FE , $9BDC06A7 , $C19BF174 ,
$E49B69C1 , $EFBE4786 , $0FC19DC6 , $240CA1CC , $2DE92C6F , $4A7484AA , $5CB0A9DC , $76F988DA ,
$983E5152 , $A831C66D , $B00327C8 , $BF597FC7 , $C6E00BF3 , $D5A79147 , $06CA6351 , $14292967 ,
$27B70A85 , $2E1B2138 , $4D2C6DFC , $53380D13 , $650A7354 , $766A0ABB , $81C2C92E , $92722C85 ,
$A2BFE8A1 , $A81A664B , $C24B8B70 , $C76C51A3 , $D192E819 , $D6990624 , $F40E3585 , $106AA070 ,
$19A4C116 , $1E376C08 , $2748774C , $34B0BCB5 , $391C0CB3 , $4ED8AA4A , $5B9CCA4F , $682E6FF3 ,
$748F82EE , $78A5636F , $84C87814 , $8CC70208 , $90BEFFFA , $A4506CEB , $BEF9A3F7 , $C67178F2 ,

\ The padded message: the text, a set bit, zeros, and the text's length in bits to end a block of 64 bytes.
: blocks ( -- n )  N 9 + 64 CEIL/ ;
: byte { position -- u }
  position N < IF  position TEXT[]@ EXIT  THEN
  position N = IF  $80 EXIT  THEN
  N 8 *  blocks 64 * 1- position - 8 *  RSHIFT $FF AND ;
: word-at { position -- u }  0  4 0 DO  8 LSHIFT  position I + byte OR  LOOP ;

: rotations { x a b -- u }  x a ROTR32  x b ROTR32 XOR ;
: small-sigma0 { x -- u }  x 7 18 rotations  x 3 RSHIFT XOR ;
: small-sigma1 { x -- u }  x 17 19 rotations  x 10 RSHIFT XOR ;
: big-sigma0 { x -- u }  x 2 13 rotations  x 22 ROTR32 XOR ;
: big-sigma1 { x -- u }  x 6 11 rotations  x 25 ROTR32 XOR ;
: choice { x y z -- u }  x y AND  x INVERT z AND  XOR ;
: majority { x y z -- u }  x y AND  x z AND XOR  y z AND XOR ;

: w@ ( t -- u )  15 AND W[]@ ;
: extend { t -- }  t 2 - w@ small-sigma1  t 7 - w@ +  t 15 - w@ small-sigma0 +  t 15 AND W[] +! ;

: round { a b c d e f g h t -- a b c d e f g h }
  h  e big-sigma1 +  e f g choice +  CUBE-ROOTS t CELLS + @ +  t w@ + { sum }
  sum  a big-sigma0 +  a b c majority +   a b c   d sum +   e f g ;

: state@ ( -- a b c d e f g h )  0 DIGEST[] []4@  4 DIGEST[] []4@ ;
: add-four { a b c d first -- }
  a first DIGEST[] +!  b first 1+ DIGEST[] +!  c first 2 + DIGEST[] +!  d first 3 + DIGEST[] +! ;

8 0 DO  SQUARE-ROOTS I CELLS + @  I DIGEST[]!  LOOP
blocks 0 DO
  16 0 UNROLL DO  J 64 * I 4 * + word-at  I W[]!  LOOP
  state@  64 0 UNROLL DO  I 16 >= IF I extend THEN  I round  LOOP
  4 add-four  0 add-four
LOOP
