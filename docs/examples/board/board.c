/* Runs a float32 softmax and its gradient on the cases in the current folder, as firmware would: in standard C, with no
 * library. It lists them from manifest.txt, and reads and writes .npy files. It assumes a little-endian processor. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostAxes = 32, kLongestLine = 1024, kLongestWord = 256, kHeaderBytes = 512 };

typedef struct {
  char folder[kLongestWord], op[kLongestWord], dtype[kLongestWord];
  int axis, rank, wants_grad;
  long shape[kMostAxes], count;
} Case;

static FILE* open_in(const Case* c, const char* name, const char* mode) {
  char path[kLongestLine];
  snprintf(path, sizeof path, "%s/%s", c->folder, name);
  FILE* file = fopen(path, mode);
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  return file;
}

/* Bytes 8 and 9 hold the length of the header's text, and the entries follow it. */
static float* read_npy(const Case* c, const char* name) {
  FILE* file = open_in(c, name, "rb");
  unsigned char start[10];
  float* entries = calloc(c->count + 1, sizeof *entries);
  if (fread(start, 1, 10, file) != 10 || fseek(file, start[8] + 256L * start[9], SEEK_CUR) != 0 ||
      fread(entries, sizeof *entries, c->count, file) != (size_t)c->count) {
    fprintf(stderr, "%s/%s is too short\n", c->folder, name);
    exit(1);
  }
  fclose(file);
  return entries;
}

static void write_npy(const Case* c, const char* name, const float* entries) {
  FILE* file = open_in(c, name, "wb");
  const unsigned char start[10] = {
      0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (kHeaderBytes - 10) % 256, (kHeaderBytes - 10) / 256};
  fwrite(start, 1, 10, file);
  fputs("{'descr': '<f4', 'fortran_order': False, 'shape': (", file);
  for (int i = 0; i < c->rank; ++i) fprintf(file, "%ld,", c->shape[i]);
  fputs(")}", file);
  fprintf(file, "%*s\n", (int)(kHeaderBytes - 1 - ftell(file)), "");
  fwrite(entries, sizeof *entries, c->count, file);
  fclose(file);
}

/* The kernels, for one line of n entries that lie `step` apart. */
static void softmax(const float* x, float* out, long n, long step) {
  float most = -INFINITY;
  double sum = 0;
  for (long i = 0; i < n; ++i) most = fmaxf(most, x[i * step]);
  for (long i = 0; i < n; ++i) sum += out[i * step] = expf(x[i * step] - most);
  for (long i = 0; i < n; ++i) out[i * step] /= (float)sum;
}

static void softmax_grad(const float* out, const float* d_out, float* d_x, long n, long step) {
  double dot = 0;
  for (long i = 0; i < n; ++i) dot += out[i * step] * d_out[i * step];
  for (long i = 0; i < n; ++i) d_x[i * step] = out[i * step] * (d_out[i * step] - (float)dot);
}

static void run(const Case* c) {
  if (strcmp(c->op, "softmax") != 0 || strcmp(c->dtype, "float32") != 0 || c->rank == 0) {
    FILE* file = open_in(c, "unsupported.txt", "w");
    fputs("the board has only a float32 softmax", file);
    fclose(file);
    return;
  }
  const int axis = c->axis < 0 ? c->axis + c->rank : c->axis;
  const long n = c->shape[axis];
  long step = 1;
  for (int i = axis + 1; i < c->rank; ++i) step *= c->shape[i];

  float* x = read_npy(c, "inputs/x.npy");
  float* d_out = c->wants_grad ? read_npy(c, "cotangents/out.npy") : NULL;
  float* out = calloc(c->count + 1, sizeof *out);
  float* d_x = calloc(c->count + 1, sizeof *d_x);
  for (long block = 0; block < c->count; block += n * step) {
    for (long at = block; at < block + step; ++at) {
      softmax(x + at, out + at, n, step);
      if (d_out != NULL) softmax_grad(out + at, d_out + at, d_x + at, n, step);
    }
  }
  write_npy(c, "outputs/out.npy", out);
  if (d_out != NULL) write_npy(c, "grads/x.npy", d_x);
  free(x);
  free(d_out);
  free(out);
  free(d_x);
}

/* From the rank and the sizes. */
static void read_shape(Case* c, char* words) {
  c->rank = (int)strtol(words, &words, 10);
  c->count = 1;
  for (int i = 0; i < c->rank; ++i) c->count *= c->shape[i] = strtol(words, &words, 10);
}

int main(void) {
  Case c = {.folder = "."};
  FILE* manifest = open_in(&c, "manifest.txt", "r");
  char line[kLongestLine];
  while (fgets(line, sizeof line, manifest) != NULL) {
    int used = 0;
    if (sscanf(line, "case %255s %255s", c.folder, c.op) == 2) c.wants_grad = 0;
    if (strncmp(line, "attr axis ", 10) == 0) c.axis = (int)strtol(line + 10, NULL, 10);
    if (sscanf(line, "inputs x %255s%n", c.dtype, &used) == 1) read_shape(&c, line + used);
    if (strncmp(line, "grads x ", 8) == 0) c.wants_grad = 1;
    if (strncmp(line, "end", 3) == 0) run(&c);
  }
  fclose(manifest);
  return 0;
}
