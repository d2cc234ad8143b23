/* Uses a vector as a binary heap, in which `precedes` takes pointers to two items. */
#pragma once

#include <stddef.h>

/* Lets the item at `index` join the queue that those before it form. */
#define PC_PRIORITY_JOIN(vector, index, precedes)                                                  \
    do {                                                                                           \
        size_t at_ = (index);                                                                      \
        const __auto_type rising_ = (vector).items[at_];                                           \
        for (; at_ && precedes(&rising_, &(vector).items[(at_ - 1) / 2]); at_ = (at_ - 1) / 2)     \
            (vector).items[at_] = (vector).items[(at_ - 1) / 2];                                   \
        (vector).items[at_] = rising_;                                                             \
    } while (0)

/* Removes and gives the item that precedes all others. The queue must not be empty. */
#define PC_PRIORITY_TAKE(vector, precedes)                                                         \
    __extension__({                                                                                \
        __auto_type items_ = (vector).items;                                                       \
        const __auto_type first_ = items_[0];                                                      \
        size_t last_ = --(vector).len;                                                             \
        size_t at_ = 0;                                                                            \
        for (size_t child_; (child_ = 2 * at_ + 1) < last_; at_ = child_) {                        \
            child_ += child_ + 1 < last_ && precedes(&items_[child_ + 1], &items_[child_]);        \
            if (!precedes(&items_[child_], &items_[last_]))                                        \
                break;                                                                             \
            items_[at_] = items_[child_];                                                          \
        }                                                                                          \
        items_[at_] = items_[last_];                                                               \
        first_;                                                                                    \
    })
