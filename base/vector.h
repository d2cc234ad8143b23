/* Defines typed growable arrays. A zeroed vector is empty; free(vector.items) releases it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PC_VECTOR(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t len, cap;                                                                           \
    }

typedef PC_VECTOR(uint32_t) pc_ids;

/* Returns the grown array and raises `*cap`, or returns `items` as it was if memory ran out. */
void *pc_vector_grow(void *items, size_t *cap, size_t need, size_t item_size);

/* The macros are false when memory runs out, and evaluate their arguments more than once. */
#define PC_RESERVE(vector, need)                                                                   \
    ((need) <= (vector).cap || ((vector).items = pc_vector_grow((vector).items, &(vector).cap,     \
                                                                need, sizeof *(vector).items),     \
                                (need) <= (vector).cap))

#define PC_PUSH(vector, ...)                                                                       \
    (PC_RESERVE(vector, (vector).len + 1) &&                                                       \
     ((vector).items[(vector).len] = (__VA_ARGS__), (vector).len++, true))

/* Lengthens the vector to at least `need` items; the new ones are zero. */
#define PC_EXTEND(vector, need)                                                                    \
    ((need) <= (vector).len ||                                                                     \
     (PC_RESERVE(vector, need) &&                                                                  \
      (memset((vector).items + (vector).len, 0, ((need) - (vector).len) * sizeof *(vector).items), \
       (vector).len = (need), true)))

#define PC_SORT(vector, compare)                                                                   \
    ((vector).len > 1 ? qsort((vector).items, (vector).len, sizeof *(vector).items, compare)       \
                      : (void)0)

/* A zeroed array, or NULL if memory ran out: never NULL merely because `count` is 0. */
#define PC_NEW_ARRAY(type, count) ((type *)calloc((size_t)(count) + 1, sizeof(type)))
