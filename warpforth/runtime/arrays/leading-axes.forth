\ For kernels that count through an array's leading axes with one number.

\ Takes the index along the innermost axis off n. An axis of one element costs no division.
: split { n extent -- index n' }  extent 1 = IF  0 n  ELSE  n extent /MOD  THEN ;
