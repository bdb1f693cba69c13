\ Decoupled look-back in which the order of the additions follows from a tile's position alone.
\
\ A row's tiles are the leaves of a tree with 32 children to a node. Each tile publishes its own sum, and the last
\ tile under a node publishes that node's. All that precedes a tile is then the earlier siblings of the tile and of
\ its ancestors, which a warp adds up for each level. A node waits only for its children, so no chain of waits is
\ longer than the tree is high.
\! include warp

4 CONSTANT LEVELS  \ enough for 2^20 tiles

\ A node is two cells, which start as 0. Each gets half of the sum's bits and this flag, so neither needs a fence.
$100000000 CONSTANT published

: cells! ( low:u64 high:u64 node:global -- )
  \! ptx st.relaxed.gpu.global.v2.b64 [%node], {%low, %high};
  TUCK CELL+ ATOMIC!  ATOMIC!
;

: cells@ ( node:global -- low:u64 high:u64 )
  \! ptx ld.relaxed.gpu.global.v2.b64 {%low, %high}, [%node];
  DUP ATOMIC@  SWAP CELL+ ATOMIC@
;

: PUBLISH { sum node -- }  sum 0 LIKE { bits }  bits >U32 published OR  bits 32 RSHIFT published OR  node cells! ;

: await { node -- low high }  BEGIN  node cells@  2DUP AND published AND 0= WHILE  2DROP  REPEAT ;

\ The bits of a node's sum. Unless the warp `waits`, an earlier launch has published it.
: node@ { node waits -- bits }  waits IF  node await  ELSE  node []@  node CELL+ []@  THEN  32 LSHIFT  SWAP >U32 OR ;

\ A row's nodes lie level by level, from its leaves up. Only a node with all its children has a place.
: NODE { tree tiles level index -- node }
  index  LEVELS 1- 0 UNROLL DO  tiles I 5 * RSHIFT  I level < AND  +  LOOP
  tree SWAP 2* []+
;

\ Whether the tile is the last under the parent of its ancestor at this level.
: COMPLETES? { tile level -- flag }  tile 1+ CTZ  level 1+ 5 *  >= ;

\ The sum of the earlier siblings of the tile's ancestor at this level, for a whole warp. `zero` is the sum of none.
\ If the warp `completes` their parent, it publishes that too.
: SIBLINGS-SUM { tree tiles tile level zero completes waits -- sum }
  tile level 5 * RSHIFT { ancestor }
  LANE  ancestor 31 AND  < { is-earlier }
  is-earlier completes OR IF
    tree tiles level  ancestor -32 AND LANE +  NODE  waits node@  zero LIKE
  ELSE  zero  THEN { sibling }
  sibling zero is-earlier SELECT WARP-SUM { sum }
  completes  LANE 31 =  AND IF  sum sibling ANY+  tree tiles level 1+  ancestor 5 RSHIFT  NODE PUBLISH  THEN
  sum
;
