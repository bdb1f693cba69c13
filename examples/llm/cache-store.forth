\! kernel cache-store -- puts each token's keys and values in the cache, at its position
\! precision f32
\! param KEYS f32[TOKENS,HEADS,D]
\! param VALUES f32[TOKENS,HEADS,D]
\! param POSITIONS i32[TOKENS]
\! param KEY-CACHE f32[PAGES,HEADS,PAGE-SIZE,D]
\! param VALUE-CACHE f32[PAGES,HEADS,PAGE-SIZE,D]
\! param TABLE i32[PAGES] optional -- the text's pages, in order. Without it the cache is one page.
\! param TOKENS i32
\! param HEADS i32
\! param D i32
\! param PAGES i32
\! param PAGE-SIZE i32
\! grid TOKENS HEADS
\! block 32
\! input TOKENS 1
\! input HEADS 1
\! input D 2
\! input PAGES 2
\! input PAGE-SIZE 2
\! input TABLE 1 0
\! input POSITIONS 1
\! input KEYS 1 2
\! input VALUES 3 4
\! expect KEY-CACHE 0 0  0 0   0 0  1 2
\! expect VALUE-CACHE 0 0  0 0   0 0  3 4

: place { position -- slot page }  TABLE? IF  position PAGE-SIZE /MOD TABLE[]@  ELSE  position 0  THEN ;

BID-X BID-Y { token head }
token POSITIONS[]@ place { slot page }
D TID-X +DO
  token head I KEYS[]@    page head slot I KEY-CACHE[]!
  token head I VALUES[]@  page head slot I VALUE-CACHE[]!
BDIM-X +LOOP
