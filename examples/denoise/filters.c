#include "filters.h"

void smooth_rows(int width, int height, int *image)
{
  for (int y = 0; y < height; y++)
    for (int x = 1; x < width; x++)
      image[y * width + x] = (image[y * width + x] + image[y * width + x - 1]) >> 1;
}

void smooth_columns(int width, int height, const int *image, int *result)
{
  for (int x = 0; x < width; x++)
    for (int y = 1; y < height - 1; y++)
      result[y * width + x] =
        (image[(y - 1) * width + x] + 2 * image[y * width + x] + image[(y + 1) * width + x]) / 4;
}

unsigned checksum(int count, const int *image)
{
  unsigned sum = 0;
  for (int i = 0; i < count; i++)
    sum = 31 * sum + image[i];
  return sum;
}
