\ SYNTAX TEST "source.warpforth" "the scopes that show before the server answers"

\! kernel scale -- doubles
\  ^^^^^^ keyword.control.directive.warpforth
\         ^^^^^ entity.name.namespace.warpforth
\               ^^^^^^^^^^ comment.line.documentation.warpforth
\! param DATA f64[16]
\        ^^^^ variable.other.constant.warpforth
\             ^^^ support.type.warpforth
\                 ^^ constant.numeric.warpforth
\! block 4 4 * fixed
\        ^ constant.numeric.warpforth
\            ^ keyword.other.integer.warpforth
\              ^^^^^ keyword.control.warpforth

  : f+twice ( a b -- c ) { a b -- sum } a b f+ ;
\   ^^^^^^^ entity.name.function.warpforth
\           ^^^^^^^^^^^^ comment.block.warpforth
\                          ^ variable.other.local.warpforth
\                              ^^^^^^ comment.block.warpforth
\                                           ^^ keyword.other.float.warpforth
\                                              ^ storage.type.warpforth
  TID-X IF $FF -2.5e3 2dup-ish THEN \ IF
\ ^^^^^ keyword.other.threads.warpforth
\       ^^ keyword.control.warpforth
\          ^^^ constant.numeric.warpforth
\              ^^^^^^ constant.numeric.warpforth
\                     ^^^^^^^^ - constant.numeric.warpforth keyword.other.stack.warpforth
\                                   ^^^^ comment.line.backslash.warpforth
