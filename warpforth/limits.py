"""Every limit on a program or a launch. docs/language.md lists them for users."""

Dim3 = tuple[int, int, int]

FILE_BYTES = 64 * 2**20  # in anything that is read whole: a source, a table, a pipe
SOURCE_CHARACTERS = 16_000_000
SOURCE_WORDS = 1_000_000  # a comment counts as one
DEFINITIONS = 65_536  # in a file
KERNELS = 4096  # in a file
NAME_CHARACTERS = 255
DEFINE_CHARACTERS = 1_000_000
STACK_DEPTH = 1024
STACK_CELLS = 2_000_000  # values passed on by the branches, loops and calls of a file and its includes
HOOK_DEPTH = 16  # hooks that reach each other, directly or through definitions
NESTING = 256  # control structures, after inlining
EXPANSION = 500_000  # words, after inlining
OPERATIONS = 100_000  # after inlining, as `ir/analysis/cost.py` counts them
NODES = 2 * OPERATIONS  # nodes made by any one pass, plus one for each value passed along an edge
CODE_SIZE = 1_000_000  # as `backends/llvm/text.py` counts it: 250,000 instructions on scalars
UNROLLING = 100_000  # operations that `UNROLL` adds to a kernel
PARAMS = 512  # 4 KiB of kernel parameters, which every driver takes
DIMENSION = 2**31 - 1
RANK = 8
ARRAY_ELEMENTS = 2**56
PRIVATE_BYTES = 64 * 1024  # for each thread
WIDEST_ACCESS = 16  # bytes
GROUP_SIZES = (1, 2, 4, 8, 16, 32)  # of the lanes that a `GROUP-` word spans
LONGEST_MOVE = 64  # elements in one `[]MOVE`
WARP = 32
EXPRESSION_STEPS = 100_000  # to evaluate one header expression or `CONSTANT`
FILE_STEPS = 1_000_000  # to evaluate all the expressions and constants of a file and its includes
EXPRESSION_DEPTH = 200  # nested structures and calls in one evaluation
CONSTANT_WORDS = 64  # words that compute one `CONSTANT`
INCLUDE_DEPTH = 32
INCLUDES = 1000  # lines that name a path, in a kernel and all that it includes
SWEEP = 1000  # combinations of values in one `bench` sweep
DIAGNOSTICS_SHOWN = 100  # for one file
MESSAGE_LINE = 1000  # characters
