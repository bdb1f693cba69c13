\! kernel hash-table -- counts how often each key occurs, in buckets that are kept sorted
\! param INPUT u32[N]
\! param KEYS u32[BUCKETS,ROOM]
\! param COUNTS i32[BUCKETS,ROOM]
\! param SIZES i32[BUCKETS] -- how many keys each bucket has so far
\! param N i32
\! param BUCKETS i32
\! param ROOM i32
\! scratch LOCKS i32[BUCKETS] zeroed
\! grid N BDIM-X CEIL/
\! block 64
\! input N 300
\! input BUCKETS 4
\! input ROOM 3
\! input INPUT 9 5 9 2 1 9 8 5
\ The rest of the keys are zero.
\! expect KEYS 0 8 0  1 5 9  2 0 0
\! expect COUNTS 292 1 0  1 2 3  1 0 0
\! expect SIZES 2 3 1 0

\ Each thread adds one key. An insertion moves several entries, which no one atomic could do, so a bucket has a lock.
\ Lanes of one warp may want the same lock: the one that has it goes on while the others spin.

\ The compare-and-swap acquires what the last holder's `ATOMIC!` released.
: lock { bucket -- }  BEGIN  0 1 bucket LOCKS[] ATOMIC-CAS  0= UNTIL ;
: unlock { bucket -- }  0 bucket LOCKS[] ATOMIC! ;

\ How many of a bucket's keys are less than this one, and whether the next is equal to it.
: search { key bucket -- place found }
  0 FALSE { place found }
  bucket SIZES[]@ 0 +DO
    bucket I KEYS[]@ { other }
    other key < IF  place 1+ TO place  THEN
    other key = found OR TO found
  LOOP
  place found
;

: insert { key bucket place -- }
  bucket SIZES[]@ { size }
  size ROOM < ASSERT
  size place +DO
    size place + I - { target }
    bucket target 1- KEYS[]@  bucket target KEYS[]!
    bucket target 1- COUNTS[]@  bucket target COUNTS[]!
  LOOP
  key bucket place KEYS[]!  0 bucket place COUNTS[]!  size 1+ bucket SIZES[]!
;

GLOBAL-ID N < IF
  GLOBAL-ID INPUT[]@  DUP BUCKETS MOD { key bucket }
  bucket lock
  key bucket search { place found }
  found 0= IF  key bucket place insert  THEN
  1  bucket place COUNTS[] +!
  bucket unlock
THEN
