\! kernel find-starts -- checks some sorted indices, and finds where each value starts among them
\! type TI i64
\! param SORTED TI[M]
\! param STARTS i32[ENTRIES]
\! param M i32
\! param ENTRIES i32 -- the rows of the table
\! grid ENTRIES M MAX 256 CEIL/
\! block 256 fixed
\! input M 3
\! input ENTRIES 3
\! input SORTED 0 0 2
\! expect STARTS 0 2 2

\ A thread checks one index, and makes a binary search for one value. All take the same number of steps.

: check-index ( index -- )  DUP ENTRIES U< ASSERT" `indices` names a row that the table lacks" ;

: indices-below { least -- count }
  0 { count }
  64 M CLZ -  0 +DO
    count  1  63 M CLZ - I -  LSHIFT +  M MIN { more }
    more count  more 1- SORTED[]@ least <  SELECT TO count
  LOOP
  count
;

GLOBAL-ID M < IF  GLOBAL-ID SORTED[]@ check-index  THEN
GLOBAL-ID ENTRIES < IF  GLOBAL-ID indices-below  GLOBAL-ID STARTS[]!  THEN
