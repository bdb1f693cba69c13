\ Decodes ggml's quantised blocks on the CPU, where a block of 16 threads is one vector and every load should be too.
\ Every format is read as groups of 32 weights, of which lane n decodes weights n and n + 16.
\ A block of 256 weights has 16 scales and offsets, which its `-SCALE` word unpacks, one for each lane. A format's
\ word takes the addresses of the block and of those 16 floats, and a group of the block.
\! precision f32
\! private HALF-BITS f16

: lane-byte@ ( addr -- byte )  TID-X + U8@ ;
: lane-bytes@ { addr -- first second }  addr lane-byte@  addr 16 + lane-byte@ ;

\ These go by bytes, whose places in a block need no checks. They compile to one load each.
: bytes@ { addr count -- bits }  0  count 0 UNROLL DO  addr I + U8@  I 8 * LSHIFT OR  LOOP ;
: half@ ( addr -- f )  2 bytes@ HALF-BITS REINTERPRET I16!  HALF-BITS []@ ;

\ The `count` bits of a byte that are its `n`th field of that size.
: field { byte n count -- bits }  byte n count * RSHIFT  1 count LSHIFT 1- AND ;

: weight { code scale offset -- f }  code S>F scale offset FMA ;

\ 32 weights in 34 bytes: a scale, and signed bytes.
: Q8_0 { block scales group -- f0 f1 }
  block half@  block TID-X +  { scale codes }
  codes 2 + I8@ S>F scale F*  codes 18 + I8@ S>F scale F*
;

\ 32 weights in 18 bytes: a scale, and nibbles.
: Q4_0 { block scales group -- f0 f1 }
  block half@  block 2 + lane-byte@  { scale byte }
  byte 15 AND 8 - S>F scale F*  byte 4 RSHIFT 8 - S>F scale F*
;

\ A weight of Q5_0, whose code is 16 less than its nibble unless the lane's bit is set. As a sign, that bit selects.
: five-bit-weight { nibble bits half scale -- f }
  bits  31 half 16 * - TID-X - LSHIFT >I32 0< { is-set }
  nibble scale  -0.0 scale -16.0 F* is-set SELECT  weight
;

\ 32 weights in 22 bytes: a scale, the fifth bits, and nibbles.
: Q5_0 { block scales group -- f0 f1 }
  block half@  block 2 + 4 bytes@  block 6 + lane-byte@  { scale bits byte }
  byte 15 AND bits 0 scale five-bit-weight  byte 4 RSHIFT bits 1 scale five-bit-weight
;

\ Blocks of Q4_K and Q5_K are 16-aligned. They start with two factors, and six bits for each group's scale and offset.
\ Those of groups 0 to 3 lie in one byte, whose top bits belong to groups 4 to 7. Lanes 8 to 15 have the offsets.
: Q4_K-SCALE { block -- f }
  block U32X4@  TID-X 8 >=  TID-X 3 AND 8 *  { factors scales offsets both is-offset shift }
  offsets scales is-offset SELECT shift RSHIFT  both shift RSHIFT  { byte nibbles }
  byte 3 2 field 4 LSHIFT  nibbles TID-X 3 RSHIFT 4 field OR  byte 63 AND  TID-X 4 AND SELECT S>F
  block 2 + half@ FNEGATE  block half@  is-offset SELECT F*
;
: Q5_K-SCALE ( block -- f )  Q4_K-SCALE ;

: scaled { c0 c1 scales group -- f0 f1 }
  scales group []+ []@  scales group 8 + []+ []@  { scale offset }
  c0 scale offset weight  c1 scale offset weight
;

\ Two groups share each byte of nibbles, and the odd group has the high one.
: shared-nibbles { addr group -- c0 c1 }
  addr group 6 AND 16 * + lane-bytes@  { b0 b1 }
  b0 group 1 AND 4 field  b1 group 1 AND 4 field
;

\ Puts field `n` of the bytes at `addr` above two nibbles.
: with-top-bits { c0 c1 addr n count -- c0' c1' }
  addr lane-bytes@ { b0 b1 }
  b0 n count field 4 LSHIFT c0 OR  b1 n count field 4 LSHIFT c1 OR
;

\ 256 weights in 144 bytes: the scales and offsets, and nibbles.
: Q4_K { block scales group -- f0 f1 }  block 16 + group shared-nibbles  scales group scaled ;

\ 256 weights in 176 bytes: the scales and offsets, 32 bytes that hold a fifth bit for each group, and nibbles.
: Q5_K { block scales group -- f0 f1 }
  block 48 + group shared-nibbles  block 16 + group 1 with-top-bits  scales group scaled
;

\ 256 weights in 210 bytes: nibbles, the top two bits, a signed scale for each half of a group, and a factor.
: Q6_K-SCALE { block -- f }  block 208 + half@  block 192 + TID-X + I8@ S>F F* ;
: Q6_K { block scales group -- f0 f1 }
  group 4 AND  group 1 RSHIFT 1 AND  { side high }
  block side 16 * + group 1 AND 32 * + lane-bytes@  { b0 b1 }
  b0 high 4 field  b1 high 4 field  block 128 + side 8 * +  group 3 AND 2 with-top-bits  { c0 c1 }
  scales group 2* []+ { own }
  c0 32 - S>F own []@ F*  c1 32 - S>F own 1 []+ []@ F*
;
