kernel void stencil(global const float *x, global float *y, int rows, int columns) {
    int row = get_global_id(1), column = get_global_id(0);
    if (row > 0 && row < rows - 1 && column > 0 && column < columns - 1) {
        int i = row * columns + column;
        y[i] = (x[i] + x[i - columns] + x[i + columns] + x[i - 1] + x[i + 1]) * 0.2f;
    }
}
