/* Rank 1 sends rank 0 more than 2 GiB, as a merge does and then as the daemon does. Rank 0 prints
 * how many bytes arrived each time, up to the first wrong one. */
#include "base/clock.h"
#include "mpi/channel.h"
#include "mpi/init.h"
#include "mpi/reduce.h"

#include <math.h>
#include <stdio.h>

/* Not a whole number of chunks. No two words are equal, so a misplaced chunk shows. */
static const uint64_t word_count = (1ULL << 28) + 12345;

static void pack_words(const void *value, pc_buffer *out) {
    (void)value;
    uint8_t *room = pc_buffer_room(out, word_count * sizeof word_count);
    for (uint64_t word = 0; room && word < word_count; word++)
        memcpy(room + word * sizeof word, &word, sizeof word);
    out->len += room ? word_count * sizeof word_count : 0;
}

static void print_arrival(const char *way, pc_bytes message) {
    uint64_t word = 0;
    while (word < message.len / sizeof word &&
           memcmp(message.data + word * sizeof word, &word, sizeof word) == 0)
        word++;
    printf("%s %zu\n", way, (size_t)word * sizeof word);
}

static bool absorb_words(void *value, pc_unpacker *in, pc_error *err) {
    (void)value;
    print_arrival("reduction", in->rest);
    return pc_unpack_finish(in, err);
}

static void use_channel(int rank) {
    pc_channel channel = {1 - rank, PC_CHANNEL_WATCH};
    if (rank == 1) {
        pc_buffer message = {0};
        pack_words(NULL, &message);
        pc_channel_send(&channel, &message);
    }
    while (rank == 0 ? !pc_channel_receive(&channel) : !pc_channel_flush(&channel))
        pc_clock_sleep(pc_channel_is_moving(&channel) ? 0 : 0.01);
    if (rank == 0)
        print_arrival("channel", pc_buffer_bytes(&channel.in.message));
    pc_channel_close(&channel);
}

int main(void) {
    pc_mpi_session session;
    pc_error err = {0};
    bool ok = pc_mpi_session_begin(&session, PC_MPI_REQUIRED, 0, &err) &&
              pc_topology_reduce(&session.topology, &(pc_reducible){NULL, pack_words, absorb_words},
                                 INFINITY, &err);
    if (ok)
        use_channel(session.topology.rank);
    else
        fprintf(stderr, "%s\n", err.text);
    pc_mpi_session_end(&session);
    return !ok;
}
