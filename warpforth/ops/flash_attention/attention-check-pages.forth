\! kernel attention-check-pages -- faults if a page that some query sees is not in the pool
\! precision f32
\! include "attention-common.forth"
\! type PAGE i32
\! type LENGTH i32
\! param TABLE PAGE[BATCH,PAGES] strided
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param BATCH i32
\! param PAGES i32
\! param TQ i32
\! param TK i32
\! param WINDOW i32 optional
\! param POOL i32 -- the pages that there are
\! param PAGE-SIZE i32
\! grid BATCH
\! block 128
\! input BATCH 1
\! input TQ 1
\! input TK 64
\! input WINDOW 20
\! input POOL 8
\! input PAGE-SIZE 16
\! input LENGTHS 40
\! input TABLE -1 7 0 99
\! expect TABLE -1 7 0 99

\ A block checks one entry of the batch.

LENGTHS? IF  BID-X LENGTHS[]@ TK WITHIN-CACHE  ELSE  TK  THEN { filled }
0 TQ filled TRUE  WINDOW? IF WINDOW ELSE 0 THEN  KEYS-SEEN DROP { first }

filled PAGE-SIZE CEIL/  first PAGE-SIZE / TID-X + +DO  BID-X I TABLE[]@ POOL CHECK-PAGE  BDIM-X +LOOP
