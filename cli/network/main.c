/* The second binary's part of cli/network.h. */
#include "cli/network.h"
#include "daemon/client/client.h"
#include "daemon/live/watcher.h"

void pc_network_enter(char **argv, const pc_invocation *call) {
    (void)argv;
    (void)call;
    pc_work_size_pool();
}

bool pc_network_fetch(pc_texts *inputs, pc_error *err) {
    for (size_t i = 0; i < inputs->len; i++) {
        const char *url = inputs->items[i];
        if (!pc_is_url(url))
            continue;
        const char *file = pc_download_url(url, err);
        if (!file)
            return false;
        /* Like a file, a URL that is named twice counts once. */
        for (size_t j = i; j < inputs->len; j++)
            if (strcmp(inputs->items[j], url) == 0)
                inputs->items[j] = file;
    }
    return true;
}

void pc_network_leave(void) {
    pc_downloads_remove();
}

void pc_network_follow(pc_topology *topology, pc_unpacker *request) {
    pc_watch_follow(topology, request);
}
