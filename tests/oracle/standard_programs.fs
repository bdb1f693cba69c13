\ == sieve of bytes
8190 CONSTANT SIZE
CREATE FLAGS SIZE ALLOT
: PRIMES ( -- n )
  FLAGS SIZE 1 FILL  0
  SIZE 0 DO
    FLAGS I + C@ IF
      I DUP + 3 + DUP I +
      BEGIN DUP SIZE < WHILE 0 OVER FLAGS + C! OVER + REPEAT
      2DROP 1+
    THEN
  LOOP ;
PRIMES .

\ == sieve of cells
decimal
60 constant limit
create composite limit cells allot
: flag ( n -- addr ) cells composite + ;
: strike ( p -- ) limit over dup * 2dup > if ?do i flag on dup +loop else 2drop then drop ;
: sieve composite limit cells erase  limit 2 do i flag @ 0= if i . i strike endif loop ;
sieve cr

\ == gcd three ways
: gcd1 ( a b -- n ) begin ?dup while tuck mod repeat ;
: gcd2 ( a b -- n ) BEGIN DUP >R MOD R> SWAP ?DUP 0= UNTIL ;
VARIABLE A  VARIABLE B
: gcd3 B ! A ! BEGIN A @ B @ <> WHILE A @ B @ > IF B @ NEGATE A +! ELSE A @ NEGATE B +! THEN REPEAT A @ ;
: lcm 2dup gcd1 >r * r> / ;
1071 462 gcd1 . 270 192 gcd2 . 84 36 gcd3 . 21 6 lcm .

\ == collatz
variable best  variable best-length
: step ( n -- n' ) dup 1 and if 3 * 1+ else 2/ then ;
: length ( n -- count ) 1 >r begin dup 1 > while step r> 1+ >r repeat drop r> ;
: search ( limit -- ) 1 do i length dup best-length @ > if best-length ! i best ! else drop then loop ;
1000 search best ? best-length ?

\ == bubble sort with pairs
create data 9 , -4 , 7 , 0 , 12 ,
            3 , 3 , -8 ,
here data - cell / constant #data
: order ( addr -- ) dup 2@ 2dup < if swap rot 2! else 2drop drop then ;
: bubble ( addr n -- ) 1- dup 0 ?do 2dup i - cells bounds ?do i order cell +loop loop 2drop ;
: show ( addr n -- ) cells bounds ?do i @ . 1 cells +loop ;
data #data bubble  data #data show

\ == bubble sort with a flag
6 CONSTANT N
VARIABLE ARR N 1- CELLS ALLOT
VARIABLE SWAPPED
: ARR[] CELLS ARR + ;
: EXCHANGE ( a1 a2 -- ) DUP @ >R OVER @ SWAP ! R> SWAP ! ;
: INIT N 0 DO I 37 * 11 + 17 MOD I ARR[] ! LOOP ;
: SORT BEGIN SWAPPED OFF
    N 1- 0 DO I ARR[] @ I 1+ ARR[] @ > IF I ARR[] I 1+ ARR[] EXCHANGE SWAPPED ON THEN LOOP
  SWAPPED @ 0= UNTIL ;
: SHOW N 0 DO I ARR[] @ 4 .R SPACE LOOP ;
INIT SORT ." sorted:" SHOW

\ == crc-32 with a computed table
: remainder ( byte -- u ) 8 0 do dup 2/ swap 1 and 0<> $EDB88320 and xor loop ;
: remainders, 256 0 do i remainder , loop ;
create remainders remainders,
: crc32 ( addr u -- crc )
  $FFFFFFFF -rot bounds ?do dup i c@ xor 255 and cells remainders + @ swap 8 rshift xor loop $FFFFFFFF xor ;
s" 123456789" crc32 .
: pangram s" Pack my box: (five) dozen ; jugs \ !" ;
pangram crc32 .

\ == crc-32 with a table filled at run time
CREATE TABLE 256 CELLS ALLOT
CREATE MESSAGE CHAR a C, CHAR b C, CHAR c C, ALIGN
0 VALUE CRC
: MAKE 256 0 DO I 8 0 DO DUP 1 AND IF 1 RSHIFT $EDB88320 XOR ELSE 1 RSHIFT THEN LOOP TABLE I CELLS + ! LOOP ;
: FEED ( c -- ) CRC XOR $FF AND CELLS TABLE + @ CRC 8 RSHIFT XOR TO CRC ;
: SUM $FFFFFFFF TO CRC 3 0 DO MESSAGE I CHARS + C@ FEED LOOP CRC INVERT $FFFFFFFF AND ;
MAKE SUM .

\ == newton on the float stack
1e-12 FCONSTANT EPSILON
: IMPROVE ( F: x guess -- x better ) FOVER FOVER F/ F+ 2e F/ ;
: CLOSE? ( F: x guess -- x guess ) ( -- flag ) FOVER FOVER FDUP F* F- FABS EPSILON F< ;
: ROOT ( F: x -- root ) FDUP BEGIN IMPROVE CLOSE? UNTIL FSWAP FDROP ;
2e ROOT F. 144e ROOT F.

\ == newton with float variables
fvariable target  fvariable guess
: refine target f@ guess f@ f/ guess f@ f+ 0.5e f* guess f! ;
: root ( F: x -- r ) fdup target f! guess f! 20 0 do refine loop guess f@ ;
10e root f.

\ == integer root
: isqrt ( n -- root ) dup 2 < if exit then >r r@ 2/ begin r@ over / over + 2/ 2dup > while nip repeat drop rdrop ;
0 isqrt . 15 isqrt . 16 isqrt . 1000000007 isqrt .

\ == fibonacci table
: fibonacci, ( n -- ) 0 1 rot 0 do over , tuck + loop 2drop ;
create fibonacci 60 fibonacci,
: fib cells fibonacci + @ ;
10 fib . 59 fib .

\ == modular power
1000003 value modulus
: *mod * modulus mod ;
: power ( base exponent -- n ) 1 -rot begin ?dup while dup 1 and if >r tuck *mod swap r> then 2/ swap dup *mod swap repeat drop ;
2 1000 power .  13 to modulus 7 5 power .

\ == binary search
create keys 2 , 3 , 5 , 7 , 11 , 13 , 17 , 19 ,
: find-key ( key -- index | -1 )
  >r 0 8 begin 2dup < while
    2dup + 2/ dup cells keys + @
    dup r@ = if drop nip nip r> drop exit then
    r@ < if 1+ rot drop swap else nip then
  repeat 2drop r> drop -1 ;
2 find-key . 13 find-key . 19 find-key . 4 find-key .

\ == linear search that unloops
create stock 4 , 8 , 15 , 16 , 23 , 42 ,
: position ( x offset -- n ) >r 6 0 do dup stock i cells + @ = if drop i unloop r> + exit then loop drop r> negate ;
16 100 position . 5 100 position .

\ == insertion sort through a pointer
create items 5 , 2 , 9 , 1 , 5 , 6 ,
variable cursor
: sink ( addr -- )
  dup cursor ! @ >r
  begin cursor @ items > if cursor @ cell - @ r@ > else false then
  while cursor @ cell - @ cursor @ !  cell negate cursor +! repeat
  r> cursor @ ! ;
: sort 6 1 do items i cells + sink loop ;
: show 6 0 do items i cells + ? loop ;
sort show

\ == reverse a string
create text 16 chars allot
: c-swap ( a b -- ) 2dup c@ swap c@ rot c! swap c! ;
: reverse ( addr u -- ) 1- over + begin 2dup < while 2dup c-swap 1- swap char+ swap repeat 2drop ;
: codes bounds do i c@ . loop ;
s" stressed" text swap cmove  text 8 reverse  text 8 codes

\ == caesar
: lower? [char] a [char] z 1+ within ;
: shift dup lower? if [char] a - 13 + 26 mod [char] a + then ;
: rotated begin dup while over c@ dup bl <> if shift . else drop then 1 /string repeat 2drop ;
s" why Not" rotated

\ == overlapping copies
create b 12 allot
: reset 12 0 do i b i + c! loop ;
: show b 12 bounds do i c@ . loop ;
reset b b 2 + 8 move show  reset b 2 + b 8 move show
reset b b 1+ 8 cmove show  reset b 1+ b 8 cmove> show  b 0 7 fill b b 0 move b c@ .

\ == matrix product
3 constant n
create a 1 , 2 , 3 ,  4 , 5 , 6 ,  7 , 8 , 9 ,
create b n n * cells allot
create c n n * cells allot
: at ( matrix row column -- addr ) swap n * + cells + ;
: multiply n 0 do n 0 do 0 n 0 do a k i at @ b i j at @ * + loop c j i at ! loop loop ;
a b n n * cells move  multiply  c 0 0 at ? c 1 2 at ? c 2 2 at ?

\ == random numbers
variable seed  42 seed !
: random ( -- u ) seed @ 1103515245 * 12345 + $7FFFFFFF and dup seed ! ;
10 cells buffer: bins
: tally 500 0 do 1 random 16 rshift 10 mod cells bins + +! loop ;
: show 10 0 do bins i cells + ? loop ;
tally show

\ == digits of a factorial
create digits 80 allot  variable used
: scale ( n -- )
  0 used @ 0 do over digits i + c@ * + 10 /mod swap digits i + c! loop
  begin ?dup while 10 /mod swap digits used @ + c! 1 used +! repeat drop ;
: factorial 1 digits c! 1 used ! 1+ 2 do i scale loop ;
: digit-sum 0 digits used @ bounds do i c@ + loop ;
50 factorial used ? digit-sum .

\ == pascal's triangle
create row 12 cells allot
: next-row ( n -- ) 1 swap do row i 1- cells + @ row i cells + +! -1 +loop ;
: pascal row 12 cells erase 1 row ! 11 1 do i next-row loop 11 0 do row i cells + ? loop ;
pascal

\ == doors
100 constant doors  create door doors allot
: toggle door + dup c@ 0= 1 and swap c! ;
: passes door doors erase doors 0 do doors i do i toggle j 1+ +loop loop ;
: open doors 0 do door i + c@ if i 1+ . then loop ;
passes open

\ == horner
create coefficients 2e f, -3e f, 0.5e f, 7e f,
fvariable x
: polynomial ( F: x -- y ) x f! 0e coefficients 4 floats bounds do x f@ f* i f@ f+ 1 floats +loop ;
1.5e polynomial f.  coefficients float+ f@ f.

\ == mandelbrot
fvariable cx  fvariable cy
: iterate ( F: x y -- x' y' ) fover fover f* 2e f* cy f@ f+ frot fdup f* frot fdup f* f- cx f@ f+ fswap ;
: escaped? ( F: x y -- x y ) ( -- flag ) fover fdup f* fover fdup f* f+ 4e f> ;
: escape ( F: x y -- ) ( -- n )
  cy f! cx f! 0e 0e 50 0 do iterate escaped? if fdrop fdrop i unloop exit then loop fdrop fdrop 50 ;
0.4e 0.3e escape . -1e 0e escape . 1e 1e escape .

\ == leibniz
fvariable total
: series ( n -- ) 0e total f! 0 do 4e i 2* 1+ s>f f/ i 1 and if fnegate then total f@ f+ total f! loop ;
1000 series total f@ f.

\ == a stack in memory
create pile 8 cells allot  variable top
: push top @ ! cell top +! ;
: pop cell negate top +! top @ @ ;
: demo pile top ! 5 0 do i i * push loop begin top @ pile > while pop . repeat ;
demo

\ == pairs
2variable point
: flip point 2@ swap point 2! ;
: spread ( a b c -- a+c b*c ) -rot 2>r 2r@ drop over + swap 2r> nip * ;
3 4 point 2! flip point 2@ . . point ? point cell+ ?  2 3 5 spread . .

\ == days of the year
create days 31 c, 28 c, 31 c, 30 c, 31 c, 30 c,
            31 c, 31 c, 30 c, 31 c, 30 c, 31 c,
: ordinal ( day month -- n ) 1- 0 ?do days i + c@ + loop ;
1 1 ordinal . 25 12 ordinal .

\ == edit distance
create costs 16 cells allot
0 value diagonal
: cost cells costs + ;
: distance { a m b n -- d }
  n 1+ 0 do i i cost ! loop
  m 0 do
    0 cost @ to diagonal  i 1+ 0 cost !
    n 0 do
      a j + c@ b i + c@ <> 1 and diagonal +
      i 1+ cost @ dup to diagonal 1+ min  i cost @ 1+ min  i 1+ cost !
    loop
  loop n cost @ ;
s" kitten" s" sitting" distance .

\ == fizzbuzz
: fizzbuzz 16 1 do cr i 15 mod 0= if ." FizzBuzz" else i 3 mod 0= if ." Fizz" else
  i 5 mod 0= if ." 100% Buzz" else i . then then then loop ;
fizzbuzz

\ == a large table that is then changed
: squares, 100 0 do i i * , loop ;
create squares squares, 7 c,
: total 0 100 0 do squares i cells + @ + loop ;
total . 5 squares 3 cells + ! total . squares 100 cells + c@ .

\ == either of two tables
create evens 0 , 2 , 4 ,  create odds 1 , 3 , 5 ,  create spare 7 , 8 , 9 ,  create fixed 6 , 6 , 6 ,
: choose 4 0 do i 1 and if odds else evens then i 2/ cells + ?  i 1 and if spare else fixed then cell+ ? loop ;
1 spare cell+ +! choose

\ == counters passed by address
variable hits  variable misses
: bump ( addr -- ) 1 swap +! ;
: count-them 20 0 do i 3 mod if hits else misses then bump loop ;
count-them hits ? misses ?

\ == roman values
: worth case [char] I of 1 endof [char] V of 5 endof [char] X of 10 endof [char] C of 100 endof 0 swap endcase ;
variable last
: roman 0 last ! 0 -rot bounds do i c@ worth dup last @ > if last @ 2* negate rot + swap then dup last ! + loop ;
s" XCIV" roman .

\ == a sieve in free memory
: marked? ( n -- flag ) here + c@ ;
: mark-multiples { p top -- } top p p * +do 1 here i + c! p +loop ;
: primes ( top -- count ) here over erase 0 over 2 do i marked? 0= if 1+ over i swap mark-multiples then loop nip ;
10000 primes .

\ == counted strings
create word$ 3 c, char o c, char n c, char e c,
: hash ( addr u -- h ) 5381 -rot over + swap ?do 33 * i c@ + loop ;
: copied ( addr u -- addr' u ) >r pad r@ move pad r> ;
word$ count hash .  s" two" copied hash .

\ == conversions through double cells
: halves ( F: x -- ) f>d swap . . ;
: mean ( sum n -- ) ( F: -- x ) >r s>d d>f r> s>d d>f f/ ;
-7 2 mean f.  -1 0 d>f f.  0 -3 d>f f2/ f.  8e 1/f f2* f.
2.9e halves -2.9e halves -0.5e halves 1e19 halves -1e19 halves 1e30 halves
9223372036854775808e halves -9223372036854775808e halves 27670116110564327424e halves

\ == a histogram through a value
create tallies 5 cells allot
0 value target
: note ( n -- ) cells target + 1 swap +! ;
: survey ( addr -- ) to target  target 5 cells erase  40 0 do i i * 5 mod note loop ;
: report 5 0 do tallies i cells + @ 3 u.r loop ;
tallies survey report

\ == quicksort with a stack of ranges
12 CONSTANT N
CREATE A 31 , -4 , 15 , 9 , 26 , 5 , 35 , 8 , 9 , -7 , 93 , 2 ,
CREATE RANGES N 2* 2* CELLS ALLOT   VARIABLE PENDING
: A[] CELLS A + ;
: RANGE ( -- addr ) PENDING @ 2* CELLS RANGES + ;
: LATER ( lo hi -- ) 2DUP < IF RANGE 2! 1 PENDING +! ELSE 2DROP THEN ;
: EXCHANGE ( i j -- ) A[] SWAP A[] 2DUP 2>R @ SWAP @ R> ! R> ! ;
: PARTITION ( lo hi -- mid )
  2DUP SWAP ?DO I A[] @ OVER A[] @ < IF OVER I EXCHANGE SWAP 1+ SWAP THEN LOOP OVER EXCHANGE ;
: SORT 0 N 1- LATER
  BEGIN PENDING @ WHILE -1 PENDING +! RANGE 2@ 2DUP PARTITION >R R@ 1+ SWAP LATER R> 1- LATER REPEAT ;
: SHOW N 0 DO I A[] ? LOOP ;
SORT SHOW

\ == a sieve over addresses
create odd 500 allot
odd 500 + constant odd-end
odd-end 1- constant odd-last
variable fence  odd-end fence !
: cross ( addr step -- ) >r begin r@ + dup fence @ u< while 0 over c! repeat r> 2drop ;
: census ( -- n ) odd odd-end over - true fill
  1 odd-end odd do i c@ if 1+ i dup odd - 2* 3 + cross then loop ;
census . odd-last c@ .
