\ Brings a rectangle of f16 or bf16 into shared memory, for the tile words. The block is one row of threads.

\ The padding after each row in shared memory, in elements.
8 CONSTANT ROW-PADDING

\ The row and column of the thread's first element, in the round of copies that begins at element `first`.
: STAGED-PLACE { first wide width -- row column }  first TID-X width * +  wide /MOD SWAP ;

\ Starts to copy eight elements, or stores zeros in their place.
: STAGE-EIGHT { source target exists -- }
  exists IF  source target COPY-ASYNC  ELSE  0 0 0 0 target U32X4!  THEN
;

\ Fills `high` rows of `wide` elements at `target`, from `rows` by `columns` at `source` and then with zeros. If
\ `width` is 8, the copies are asynchronous, and the source's rows must be 16-aligned. Otherwise it is 1.
: STAGE-HALVES { source stride rows columns target high wide width -- }
  width 8 = IF
    high wide * 0 UNROLL DO
      I wide 8 STAGED-PLACE { row column }
      row high < IF
        source row stride * column + []+  target row wide ROW-PADDING + * column + []+
        row rows <  column columns <  AND STAGE-EIGHT
      THEN
    BDIM-X 8 * +LOOP
  ELSE
    high wide * TID-X +DO
      I wide /MOD { column row }
      row rows <  column columns <  AND IF  source row stride * column + []+ []@  ELSE  0.0  THEN
      target row wide ROW-PADDING + * column + []+ []!
    BDIM-X +LOOP
  THEN
;
