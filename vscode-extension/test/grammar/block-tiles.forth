\ SYNTAX TEST "source.warpforth" "roles, pipes, panels and their words"

\! role WORKER ROWS 64 / turns -- multiplies
\  ^^^^ keyword.control.directive.warpforth
\       ^^^^^^ variable.other.constant.warpforth
\                   ^^ constant.numeric.warpforth
\                      ^ keyword.other.integer.warpforth
\                        ^^^^^ keyword.control.warpforth
\                              ^^^^^^^^^^^^^ comment.line.documentation.warpforth
\! pipe SLICES 4 LOADER WORKER
\  ^^^^ keyword.control.directive.warpforth
\       ^^^^^^ variable.other.constant.warpforth
\              ^ constant.numeric.warpforth
\                ^^^^^^ variable.other.constant.warpforth
\                       ^^^^^^ variable.other.constant.warpforth
\! panel A-SLICE tf32[ROWS,64] paired
\  ^^^^^ keyword.control.directive.warpforth
\        ^^^^^^^ variable.other.constant.warpforth
\                ^^^^ support.type.warpforth
\                     ^^^^ variable.other.constant.warpforth
\                          ^^ constant.numeric.warpforth
\                              ^^^^^^ keyword.control.warpforth

  SLICES reserve A[]LOAD c[]store MULTIPLY-ADD A[]LOADED
\        ^^^^^^^ keyword.other.block-tiles.warpforth
\                ^ variable.other.constant.warpforth
\                 ^^^^^^ keyword.other.typed-arrays.warpforth
\                         ^^^^^^^ keyword.other.typed-arrays.warpforth
\                                 ^^^^^^^^^^^^ keyword.other.block-tiles.warpforth
\                                              ^^^^^^^^^ - keyword.other.typed-arrays.warpforth
