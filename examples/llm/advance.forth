\! kernel advance -- gives the next tokens their positions, and lengthens the text by them
\! param LENGTH i32[1]
\! param POSITIONS i32[TOKENS]
\! param TOKENS i32
\! block 32
\! input TOKENS 3
\! input LENGTH 10
\! expect POSITIONS 10 11 12
\! expect LENGTH 13

0 LENGTH[]@ { start }
TOKENS TID-X +DO  start I +  I POSITIONS[]!  BDIM-X +LOOP
BARRIER  \ every thread has read the old length
TID-X 0= IF  start TOKENS +  0 LENGTH[]!  THEN
