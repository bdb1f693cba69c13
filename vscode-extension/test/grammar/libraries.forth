\ SYNTAX TEST "source.warpforth" "types, constants, hooks, includes and array words"

\! precision f32 fast
\            ^^^ support.type.warpforth
\                ^^^^ keyword.control.warpforth
\! include block
\          ^^^^^ entity.name.namespace.warpforth
\! include "a -- b.forth" -- mine
\          ^^^^^^^^^^^^^^ string.quoted.double.warpforth
\                         ^^^^^^^ comment.line.documentation.warpforth
\! const TILE 4 DUP *
\        ^^^^ variable.other.constant.warpforth
\             ^ constant.numeric.warpforth
\               ^^^ keyword.other.stack.warpforth
\! type T bf16
\       ^ entity.name.type.warpforth
\         ^^^^ support.type.warpforth
\! hook ACT ( f -- f ) { x -- y } x FEXP -- applied last
\       ^^^ entity.name.function.warpforth
\           ^^^^^^^^^^ comment.block.warpforth
\                        ^ variable.other.local.warpforth
\                                   ^^^^ keyword.other.float.warpforth
\                                        ^^^^^^^^^^^^^^^ comment.line.documentation.warpforth
\! private ROW T[TILE, 16] -- mine
\          ^^^ variable.other.constant.warpforth
\              ^ support.type.warpforth
\                ^^^^ variable.other.constant.warpforth
\                      ^^ constant.numeric.warpforth
\                          ^^^^^^^ comment.line.documentation.warpforth
\! private SUMS f32.acc[4]
\               ^^^^^^^ support.type.warpforth
\                       ^ constant.numeric.warpforth
\! private LEFT T.a[2]
\               ^^^ support.type.warpforth
\! assert TILE 0> -- it is positive
\              ^^ keyword.other.integer.warpforth
\                 ^^^^^^^^^^^^^^^^^ comment.line.documentation.warpforth

  8 constant EIGHT  0 0 ROW[]@ []4@ SHFL
\   ^^^^^^^^ storage.type.warpforth
\            ^^^^^ variable.other.constant.warpforth
\                       ^^^ variable.other.constant.warpforth
\                          ^^^ keyword.other.typed-arrays.warpforth
\                              ^^^^ keyword.other.typed-arrays.warpforth
\                                   ^^^^ keyword.other.warps.warpforth
  \! ptx sm_80 popc.b32 %n, %x; // counts
\ ^^^^^^^^^^^^ keyword.control.directive.warpforth
\              ^^^^^^^^ string.unquoted.ptx.warpforth
\                       ^^ variable.other.warpforth
\                               ^^^^^^^^^ comment.line.warpforth
