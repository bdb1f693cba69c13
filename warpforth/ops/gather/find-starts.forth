\! kernel find-starts -- where the keys of each index start, among those that sort-indices has sorted
\! param KEYS i64[M]
\! param STARTS i32[ENTRIES]
\! param M i32
\! param ENTRIES i32
\! grid ENTRIES 256 CEIL/
\! block 256 fixed
\! input M 3
\! input ENTRIES 3
\! input KEYS 1 2 $200000000
\! expect STARTS 0 2 2

\ A thread makes a binary search for one index. All take the same number of steps.

: keys-below { least -- count }
  0 { count }
  64 M CLZ -  0 +DO
    count  1  63 M CLZ - I -  LSHIFT +  M MIN { more }
    more count  more 1- KEYS[]@ least <  SELECT TO count
  LOOP
  count
;

GLOBAL-ID ENTRIES < IF  GLOBAL-ID 32 LSHIFT keys-below  GLOBAL-ID STARTS[]!  THEN
