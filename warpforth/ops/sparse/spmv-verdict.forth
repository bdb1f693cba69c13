\! kernel spmv-verdict -- faults if spmv found its matrix wrong, for a replay, which has no Python to look
\! param FAULTS i32[2]
\! input FAULTS $7FFFFFFF $7FFFFFFF
\! expect FAULTS $7FFFFFFF $7FFFFFFF

$7FFFFFFF CONSTANT NO-FAULT

\ Clearing it lets a later replay pass, once the matrix is mended.
: take { n -- is-right }  n FAULTS[]@ NO-FAULT =  NO-FAULT n FAULTS[]! ;

0 take  1 take  { indptr-is-right indices-are-right }
indptr-is-right ASSERT
indices-are-right ASSERT
