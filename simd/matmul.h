// Matrix products of the type `real`, which the including file defines.
//
// A large product copies blocks of both operands into the order in which `tile` reads them, so
// their strides cost nothing afterwards. A thin one would not repay the copy, and is done as
// products of a matrix and a vector. A tiny one is three loops.

#include "kernels.h"

typedef real vector __attribute__((vector_size(16), aligned(1)));

enum {
  LANES = sizeof(vector) / sizeof(real),
  // A tile's 8 sums, 2 vectors of b, a splat of a and a product fit the 15 registers that V8
  // allocates on x86-64. TILE_ROWS must be a multiple of LANES.
  TILE_ROWS = 4,
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
  // A panel of b, 8 KiB, stays in the first cache, and a block of a in the second.
  BLOCK_DEPTH = 256,
  BLOCK_ROWS = 16 * TILE_ROWS,
  BLOCK_COLUMNS = 128 * TILE_COLUMNS,
  // The most rows or columns of a thin product, and the most multiplications of a tiny one.
  THIN = 3,
  TINY = 256,
  // A thin product reads this many lines of its matrix at once, and sums runs of this length.
  LINES = 4,
  RUN = 1024,
};

INLINE vector load(const real *from) { return *(const vector *)from; }
INLINE void store(real *to, vector value) { *(vector *)to = value; }

INLINE vector gather(const real *from, int step) {
  if (step == 1) return load(from);
  vector value;
  UNROLLED for (int lane = 0; lane < LANES; lane++) value[lane] = from[lane * step];
  return value;
}

INLINE real total(vector value) {
  real sum = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) sum += value[lane];
  return sum;
}

// Large products

// Copies `count` lines into panels that interleave `width` of them. Zeros fill the last panel.
INLINE void pack(real *to, const real *from, int count, int across, int depth, int along,
                 int width) {
  for (; count >= width; count -= width, from += width * across) {
    ROLLED for (int k = 0; k < depth; k++, to += width) {
      UNROLLED for (int i = 0; i < width; i += LANES) {
        store(to + i, gather(from + i * across + k * along, across));
      }
    }
  }
  if (!count) return;
  ROLLED for (int k = 0; k < depth; k++, to += width) {
    UNROLLED for (int i = 0; i < width; i++) to[i] = i < count ? from[i * across + k * along] : 0;
  }
}

HOT void pack_rows(const Product *p, real *to, const real *a, int rows, int depth) {
  pack(to, a, rows, p->a_row, depth, p->a_column, TILE_ROWS);
}

HOT void pack_columns(const Product *p, real *to, const real *b, int columns, int depth) {
  pack(to, b, columns, p->b_column, depth, p->b_row, TILE_COLUMNS);
}

// Multiplies two panels into the first `rows` and `columns` of a tile of c, or adds to them.
HOT void tile(const real *a, const real *b, int depth, real *c, int c_row, int rows, int columns,
              bool adds) {
  vector sums[TILE_ROWS][TILE_VECTORS] = {0};
  ROLLED for (; depth; depth--, a += TILE_ROWS, b += TILE_COLUMNS) {
    vector across[TILE_VECTORS];
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++) across[j] = load(b + j * LANES);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      real factor = a[i];
      UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
        sums[i][j] += factor * across[j];
        SETTLE(sums[i][j]);  // In any other order, all the splats of a would be live at once.
      }
    }
  }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
      real *to = c + i * c_row + j * LANES;
      int room = i < rows ? columns - j * LANES : 0;
      if (room >= LANES) {
        store(to, adds ? load(to) + sums[i][j] : sums[i][j]);
      } else {
        vector sum = sums[i][j];
        ROLLED for (int at = 0; at < room; at++) to[at] = sum[at] + (adds ? to[at] : 0);
      }
    }
  }
}

HOT void block(const real *a, const real *b, int depth, real *c, int c_row, int rows, int columns,
               bool adds) {
  for (int j = 0; j < columns; j += TILE_COLUMNS) {
    for (int i = 0; i < rows; i += TILE_ROWS) {
      tile(a + i * depth, b + j * depth, depth, c + i * c_row + j, c_row, rows - i, columns - j,
           adds);
    }
  }
}

// The elements in one packed block of an operand with this many lines.
INLINE int packed_size(const Product *p, int lines, int most, int width) {
  return (min(lines, most) + width - 1) / width * width * min(p->k, BLOCK_DEPTH);
}

static void in_blocks(const Product *p, const real *a, const real *b, real *c, real *scratch) {
  real *panels_of_a = scratch;
  real *panels_of_b = scratch + packed_size(p, p->m, BLOCK_ROWS, TILE_ROWS);
  for (int j = 0; j < p->n; j += BLOCK_COLUMNS) {
    int columns = min(p->n - j, BLOCK_COLUMNS);
    for (int k = 0; k < p->k; k += BLOCK_DEPTH) {
      int depth = min(p->k - k, BLOCK_DEPTH);
      pack_columns(p, panels_of_b, b + k * p->b_row + j * p->b_column, columns, depth);
      for (int i = 0; i < p->m; i += BLOCK_ROWS) {
        int rows = min(p->m - i, BLOCK_ROWS);
        pack_rows(p, panels_of_a, a + i * p->a_row + k * p->a_column, rows, depth);
        block(panels_of_a, panels_of_b, depth, c + i * p->n + j, p->n, rows, columns, k > 0);
      }
    }
  }
}

// Thin products

// y[i] is the sum over k of matrix[i * across + k * along] * x[k * x_step].
typedef struct {
  const real *matrix, *x;
  real *y;
  int count, depth, across, along, x_step, y_step;
} Matvec;

// Adds to each of `lines` sums the product of x and a line of the matrix.
INLINE void dots(real *sums, int lines, const real *matrix, int across, int along, const real *x,
                 int depth) {
  vector partial[LINES] = {0};
  int k = 0;
  ROLLED for (; k + LANES <= depth; k += LANES) {
    UNROLLED for (int i = 0; i < LINES; i++) {
      if (i < lines) partial[i] += gather(matrix + i * across + k * along, along) * load(x + k);
    }
  }
  UNROLLED for (int i = 0; i < LINES; i++) {
    if (i >= lines) continue;
    real sum = total(partial[i]);
    ROLLED for (int rest = k; rest < depth; rest++) {
      sum += matrix[i * across + rest * along] * x[rest];
    }
    sums[i] += sum;
  }
}

// For a matrix that is best read along the sum. `x` is contiguous.
HOT void by_dots(const Matvec *v, const real *x, int first, int lines) {
  real sums[LINES] = {0};
  for (int k = 0; k < v->depth; k += RUN) {
    const real *matrix = v->matrix + first * v->across + k * v->along;
    int depth = min(v->depth - k, RUN);
    if (lines == LINES && v->along == 1) {
      dots(sums, LINES, matrix, v->across, 1, x + k, depth);
    } else {
      for (int i = 0; i < lines; i++) {
        dots(sums + i, 1, matrix + i * v->across, 0, v->along, x + k, depth);
      }
    }
  }
  for (int i = 0; i < lines; i++) v->y[(first + i) * v->y_step] = sums[i];
}

// Adds to the sums each of `lines` contiguous lines of the matrix, times its element of x.
INLINE void scaled(real *sums, int count, int lines, const real *matrix, int along,
                   const real *x) {
  real factors[LINES];
  UNROLLED for (int k = 0; k < LINES; k++) factors[k] = k < lines ? x[k] : 0;
  int i = 0;
  ROLLED for (; i + LANES <= count; i += LANES) {
    vector sum = load(sums + i);
    UNROLLED for (int k = 0; k < LINES; k++) {
      if (k < lines) sum += factors[k] * load(matrix + k * along + i);
    }
    store(sums + i, sum);
  }
  ROLLED for (; i < count; i++) {
    ROLLED for (int k = 0; k < lines; k++) sums[i] += x[k] * matrix[k * along + i];
  }
}

// For a matrix that is contiguous across the sum: one run of terms, for one run of results.
HOT void by_lines(const Matvec *v, const real *x, int first, int count, int start, int end) {
  real sums[RUN];
  for (int i = 0; i < count; i++) sums[i] = 0;
  const real *matrix = v->matrix + first;
  int k = start;
  for (; k + LINES <= end; k += LINES) {
    scaled(sums, count, LINES, matrix + k * v->along, v->along, x + k);
  }
  for (; k < end; k++) scaled(sums, count, 1, matrix + k * v->along, 0, x + k);
  real *y = v->y + first * v->y_step;
  for (int i = 0; i < count; i++) y[i * v->y_step] = sums[i] + (start ? y[i * v->y_step] : 0);
}

static void matvec(const Matvec *v, real *scratch) {
  const real *x = v->x;
  if (v->x_step != 1) {
    for (int k = 0; k < v->depth; k++) scratch[k] = x[k * v->x_step];
    x = scratch;
  }
  if (v->across != 1 || v->count < LANES) {
    for (int i = 0; i < v->count; i += LINES) by_dots(v, x, i, min(v->count - i, LINES));
    return;
  }
  for (int k = 0; k < v->depth; k += BLOCK_DEPTH) {
    for (int i = 0; i < v->count; i += RUN) {
      by_lines(v, x, i, min(v->count - i, RUN), k, min(k + BLOCK_DEPTH, v->depth));
    }
  }
}

static void by_rows(const Product *p, const real *a, const real *b, real *c, real *scratch) {
  for (int i = 0; i < p->m; i++, a += p->a_row, c += p->n) {
    matvec(&(Matvec){b, a, c, p->n, p->k, p->b_column, p->b_row, p->a_column, 1}, scratch);
  }
}

static void by_columns(const Product *p, const real *a, const real *b, real *c, real *scratch) {
  for (int j = 0; j < p->n; j++, b += p->b_column, c++) {
    matvec(&(Matvec){a, b, c, p->m, p->k, p->a_row, p->a_column, p->b_row, p->n}, scratch);
  }
}

// Tiny products

INLINE void plain_loops(Product p, int depth, const real *left, const real *right, real *c) {
  for (int count = p.stack.length; count; count--) {
    const real *a = left;
    ROLLED for (int i = 0; i < p.m; i++, a += p.a_row) {
      const real *b = right;
      int columns = p.n;
      ROLLED for (; columns >= LANES; columns -= LANES, b += LANES * p.b_column, c += LANES) {
        vector sum = {0};
        for (int k = 0; k < depth; k++) {
          sum += a[k * p.a_column] * gather(b + k * p.b_row, p.b_column);
        }
        store(c, sum);
      }
      ROLLED for (; columns; columns--, b += p.b_column, c++) {
        real sum = 0;
        for (int k = 0; k < depth; k++) sum += a[k * p.a_column] * b[k * p.b_row];
        *c = sum;
      }
    }
    left += p.stack.a_step, right += p.stack.b_step;
  }
}

// Geometry's sizes get loops of their own, which are unrolled.
HOT void directly(const Product *p, const real *a, const real *b, real *c) {
  switch (p->k) {
    case 2: return plain_loops(*p, 2, a, b, c);
    case 3: return plain_loops(*p, 3, a, b, c);
    case 4: return plain_loops(*p, 4, a, b, c);
    default: return plain_loops(*p, p->k, a, b, c);
  }
}

// The choice

typedef enum { DIRECTLY, BY_ROWS, BY_COLUMNS, IN_BLOCKS } Method;

INLINE Method method(const Product *p) {
  if ((int64_t)p->m * p->n * p->k <= TINY) return DIRECTLY;
  if (min(p->m, p->n) > THIN) return IN_BLOCKS;
  bool is_wide = p->m <= p->n;
  // Sums that are shorter than two vectors gain only where the results run along memory.
  if (p->k < 2 * LANES && (is_wide ? p->b_column : p->a_row) != 1) return DIRECTLY;
  return is_wide ? BY_ROWS : BY_COLUMNS;
}

static size_t scratch_bytes(const Product *p) {
  switch (method(p)) {
    case DIRECTLY: return 0;
    case BY_ROWS: return p->a_column == 1 ? 0 : p->k * sizeof(real);
    case BY_COLUMNS: return p->b_row == 1 ? 0 : p->k * sizeof(real);
    case IN_BLOCKS:
      return sizeof(real) * (packed_size(p, p->m, BLOCK_ROWS, TILE_ROWS) +
                             packed_size(p, p->n, BLOCK_COLUMNS, TILE_COLUMNS));
  }
}

static void multiply(const Product *p, const void *left, const void *right, void *result,
                     void *scratch) {
  const real *a = left, *b = right;
  real *c = result;
  Method chosen = method(p);
  if (chosen == DIRECTLY) return directly(p, a, b, c);
  for (int count = p->stack.length; count; count--) {
    if (chosen == BY_ROWS) by_rows(p, a, b, c, scratch);
    if (chosen == BY_COLUMNS) by_columns(p, a, b, c, scratch);
    if (chosen == IN_BLOCKS) in_blocks(p, a, b, c, scratch);
    a += p->stack.a_step, b += p->stack.b_step, c += p->m * p->n;
  }
}
