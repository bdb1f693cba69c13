\! kernel runs -- Y = 2 X + Y. A thread takes a run of neighbours, one element at a time.
\! type T f32
\! precision T
\! const RUN 4
\! param X T[N,RUN]
\! param Y T[N,RUN]
\! param N i32
\! grid N 256 CEIL/
\! block 256
\! input X 1 2 3 4
\! input Y 1 1 1 1
\! expect Y 3 5 7 9

GLOBAL-ID { own }
own N < IF
  RUN 0 DO  own I X[]@ 2.0 F*  own I Y[]@ F+  own I Y[]!  LOOP
THEN
