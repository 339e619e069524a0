/* Filters for an image of 16-bit grey values, stored row by row. */
void smooth_rows(int width, int height, int *image);
void smooth_columns(int width, int height, const int *image, int *result);
unsigned checksum(int count, const int *image);
