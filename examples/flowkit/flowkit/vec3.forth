\ Three-vectors. On the stack a vector is three floats, x y z, with z on top. In memory it is three elements in a row,
\ of any float type.

\ Loads the vector that starts at an address, such as `n 0 POSITIONS[]`.
: V@ { addr -- x y z }  addr []@  addr 1 []+ []@  addr 2 []+ []@ ;

\ Stores a vector from an address on.
: V! { x y z addr -- }  x addr []!  y addr 1 []+ []!  z addr 2 []+ []! ;

: VDUP { x y z -- x y z x y z }  x y z  x y z ;
: VDROP ( x y z -- )  DROP 2DROP ;

: V+ { ax ay az bx by bz -- x y z }  ax bx F+  ay by F+  az bz F+ ;
: V- { ax ay az bx by bz -- x y z }  ax bx F-  ay by F-  az bz F- ;

\ Multiplies a vector by a number.
: VSCALE { x y z scale -- x y z }  x scale F*  y scale F*  z scale F* ;

: VDOT { ax ay az bx by bz -- f }  ax bx F*  ay by F* F+  az bz F* F+ ;

: VCROSS { ax ay az bx by bz -- x y z }
  ay bz F*  az by F* F-
  az bx F*  ax bz F* F-
  ax by F*  ay bx F* F-
;

: VLENGTH ( x y z -- f )  VDUP VDOT FSQRT ;

\ The vector of length 1 in the same direction.
: VUNIT ( x y z -- x y z )  VDUP VLENGTH  1.0 SWAP F/ VSCALE ;
