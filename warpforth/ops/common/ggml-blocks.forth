\ Decodes ggml's quantised blocks on a GPU. Every format is read as groups of 32 weights, each in two halves of 16.
\ Within a half the codes lie in consecutive bytes and share a scale, so a run of them is decoded at once,
\ a byte of a cell for each. A format's word takes the address of a row, a group, a half, the run's place in
\ the half, and its length: 4 or 8. A weight is then `scale * (code - zero) + offset`.
\! precision f32

\ Repeats a byte's mask for each code of a run.
: each { mask run -- masks }  $0101010101010101  64 run 8 * - RSHIFT  mask * ;

\ A run's bytes, two at a time, because most blocks are only 2-aligned.
: bytes@ { addr run -- bytes }  0  run 0 UNROLL DO  addr I + U16@  I 8 * LSHIFT OR  2 +LOOP ;

\ A run's bytes, four at a time.
: aligned-bytes@ { addr run -- bytes }  0  run 0 UNROLL DO  addr I + U32@  I 8 * LSHIFT OR  4 +LOOP ;

\ The low or the high nibble of each byte.
: nibbles { bytes high run -- codes }  bytes high 4 * RSHIFT  15 run each AND ;

\ The same, with a high nibble left in place to save the shift. Its codes are then 16 times too large.
: unshifted-nibbles { bytes high run -- codes }  bytes  15 run each high 4 * LSHIFT  AND ;
: per-nibble { scale high -- scale' }  scale  0.0625 1.0 high SELECT  F* ;

\ Moves the bit of a run's code `i`, among the 32 at `addr`, to bit 4 of byte `i`. The multiplication does four at once.
: fifth-bits { addr half place run -- bytes }
  addr half 2* + U16@ { bits }
  0  run 0 UNROLL DO  bits place I + RSHIFT 15 AND  $2040810 *  $10101010 AND  I 8 * LSHIFT OR  4 +LOOP
;

\ Weight `n` of a run. The code becomes the last bits of 2^23, which is cheaper than converting it.
: WEIGHT { codes zero scale offset n -- f }
  codes n 8 * RSHIFT 255 AND  $4B000000 OR BITS>F  zero $4B000000 OR BITS>F  F-  scale offset FMA
;

\ Bytes 0 and 2, each times 2^-24. They are subnormal halves, which a GPU widens with no integer instruction.
: tiny-floats ( bytes:u32 -- low:f32 high:f32 )
  \! ptx .reg .b16 a, b;
  \! ptx mov.b32 {a, b}, %bytes;
  \! ptx cvt.f32.f16 %low, a;
  \! ptx cvt.f32.f16 %high, b;
  DUP 255 AND S>F 16777216.0 F/  SWAP 16 RSHIFT S>F 16777216.0 F/
;

\ The weights of a run of four. They are those that `WEIGHT` gives, in fewer of a GPU's instructions.
: FOUR-WEIGHTS { codes zero scale offset -- f0 f1 f2 f3 }
  codes $00FF00FF AND tiny-floats  codes 8 RSHIFT $00FF00FF AND tiny-floats  { c0 c2 c1 c3 }
  scale 16777216.0 F*  zero IF  zero NEGATE S>F scale offset FMA  ELSE  offset  THEN  { step least }
  c0 step least FMA  c1 step least FMA  c2 step least FMA  c3 step least FMA
;

\ 32 weights in 34 bytes: a scale, and signed bytes.
: Q8_0 { row group half place run -- codes zero scale offset }
  row group 34 * + { block }
  block 2 + half 16 * + place +  run bytes@  128 run each XOR
  128  block HF@  -0.0
;

\ 32 weights in 22 bytes: a scale, the fifth bits, and nibbles.
: Q5_0 { row group half place run -- codes zero scale offset }
  row group 22 * + { block }
  block 6 + place +  run bytes@  half run nibbles
  block 2 + half place run fifth-bits  OR
  16  block HF@  -0.0
;

\ 32 weights in 18 bytes: a scale, and nibbles.
: Q4_0 { row group half place run -- codes zero scale offset }
  row group 18 * + { block }
  block 2 + place +  run bytes@  half run unshifted-nibbles
  8 half 4 * LSHIFT  block HF@ half per-nibble  -0.0
;

\ A group's 6-bit scale or offset. Those of groups 0 to 3 lie in one byte, whose top bits belong to groups 4 to 7.
: six-bits { byte nibble group -- f }
  byte 63 AND  nibble 15 AND  byte 6 RSHIFT 3 AND 4 LSHIFT OR  group 4 AND 0= SELECT S>F
;

\ Blocks of Q4_K and Q5_K are 16-aligned. They start with two factors, and a scale and an offset for each group.
: scale-and-offset { block group -- scale offset }
  block U32X4@  group 3 AND 8 *  { factors scales offsets both shift }
  scales shift RSHIFT   both shift RSHIFT      group six-bits  block HF@ F*
  offsets shift RSHIFT  both shift 4 + RSHIFT  group six-bits  block 2 + HF@ F* FNEGATE
;

\ Two groups share each byte of nibbles, and the odd group has the high one.
: shared-bytes@ { addr group run -- bytes high }  addr group 6 AND 16 * +  run aligned-bytes@  group 1 AND ;

\ 256 weights in 144 bytes: the scales and offsets, and nibbles.
: Q4_K { row group half place run -- codes zero scale offset }
  row group 3 RSHIFT 144 * + { block }
  block 16 + half 16 * + place +  group run shared-bytes@  run unshifted-nibbles
  0  block group scale-and-offset  SWAP group 1 AND per-nibble SWAP
;

\ 256 weights in 176 bytes: the scales and offsets, 32 bytes that hold a fifth bit for each group, and nibbles.
: Q5_K { row group half place run -- codes zero scale offset }
  row group 3 RSHIFT 176 * + { block }
  block half 16 * + place + { first }
  first 48 +  group run shared-bytes@  run nibbles
  first 16 +  run aligned-bytes@  group 7 AND RSHIFT  1 run each AND  4 LSHIFT OR
  0  block group scale-and-offset
;

\ 256 weights in 210 bytes: nibbles, the top two bits, a signed scale for each half of a group, and a factor.
: Q6_K { row group half place run -- codes zero scale offset }
  row group 3 RSHIFT 210 * + { block }
  block half 16 * + place +  group 4 AND  { first side }
  first side 16 * + group 1 AND 32 * +  run bytes@  group 1 RSHIFT 1 AND run nibbles
  first 128 + side 8 * +  run bytes@  group 3 AND 2* RSHIFT  3 run each AND  4 LSHIFT OR
  32  block 192 + group 7 AND 2* + half + I8@ S>F  block 208 + HF@ F*  -0.0
;
