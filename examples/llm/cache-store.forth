\! kernel cache-store -- puts each token's keys and values in the cache, at its position
\! precision f32
\! param KEYS f32[TOKENS,HEADS,D]
\! param VALUES f32[TOKENS,HEADS,D]
\! param POSITIONS i32[TOKENS]
\! param KEY-CACHE f32[HEADS,CAPACITY,D]
\! param VALUE-CACHE f32[HEADS,CAPACITY,D]
\! param TOKENS i32
\! param HEADS i32
\! param D i32
\! param CAPACITY i32
\! grid TOKENS HEADS
\! block 32
\! input TOKENS 1
\! input HEADS 2
\! input D 2
\! input CAPACITY 3
\! input POSITIONS 1
\! input KEYS 1 2  3 4
\! input VALUES 5 6  7 8
\! expect KEY-CACHE 0 0  1 2  0 0   0 0  3 4  0 0
\! expect VALUE-CACHE 0 0  5 6  0 0   0 0  7 8  0 0

BID-X BID-Y { token head }
token POSITIONS[]@ { position }
D TID-X +DO
  token head I KEYS[]@    head position I KEY-CACHE[]!
  token head I VALUES[]@  head position I VALUE-CACHE[]!
BDIM-X +LOOP
