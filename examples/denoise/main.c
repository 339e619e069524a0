/* denoise WIDTH HEIGHT PASSES smooths a noisy test image, and prints a checksum of the result. */
#include <stdio.h>
#include <stdlib.h>

#include "filters.h"

int main(int argc, char **argv)
{
  if (argc != 4) {
    fprintf(stderr, "usage: denoise WIDTH HEIGHT PASSES\n");
    return 2;
  }
  int width = atoi(argv[1]), height = atoi(argv[2]), passes = atoi(argv[3]);
  int *image = calloc(width * height, sizeof *image), *other = calloc(width * height, sizeof *other);
  if (!image || !other)
    return 1;
  for (int i = 0; i < width * height; i++)
    image[i] = i * 2654435761u >> 16;
  for (int pass = 0; pass < passes; pass++) {
    smooth_rows(width, height, image);
    smooth_columns(width, height, image, other);
    int *smoothed = other;
    other = image;
    image = smoothed;
  }
  printf("checksum %u\n", checksum(width * height, image));
  free(image);
  free(other);
  return 0;
}
