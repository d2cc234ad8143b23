#include "merge/store/store.h"

void pc_rank_store_free(pc_rank_store *store) {
    for (size_t i = 0; i < store->maps.len; i++) {
        for (int kind = 0; kind < PC_ID_KINDS; kind++)
            free(store->maps.items[i].ids[kind].items);
        free(store->maps.items[i].metrics.items);
    }
    free(store->maps.items);
    *store = (pc_rank_store){0};
}

void pc_id_selection_free(pc_id_selection *selection) {
    for (size_t kind = 0; kind < PC_COUNT(selection->ids); kind++)
        pc_rankset_free(&selection->ids[kind]);
}

bool pc_store_fetch(const pc_rank_store *store, const pc_id_selection *selection, pc_error *err) {
    return !store->source || store->source->fetch(store->source, selection, err);
}

/* Fills `map` with `first` and then `second`. Either is NULL if it changes no id. */
static bool compose(pc_ids *map, const pc_ids *first, size_t id_count, const uint32_t *second) {
    size_t len = first ? first->len : id_count;
    if (!PC_RESERVE(*map, len))
        return false;
    for (; map->len < len; map->len++) {
        uint32_t id = first ? first->items[map->len] : (uint32_t)map->len;
        map->items[map->len] = second && id != PC_NONE ? second[id] : id;
    }
    return true;
}

/* Adds a map with the kinds of id that `kinds` has a bit for. */
static bool add_map(pc_rank_store *store, const pc_id_map *old, unsigned kinds,
                    const pc_dictionary *dictionary, const pc_remap *remap) {
    if (!PC_PUSH(store->maps, (pc_id_map){0}))
        return false;
    pc_id_map *map = &store->maps.items[store->maps.len - 1];
    const pc_id_counts counts = pc_id_counts_of(dictionary);
    const uint32_t *const tables[] = {remap->frames, remap->nodes, remap->edges, remap->notes};
    for (int kind = 0; kind < PC_ID_KINDS; kind++)
        if (kinds >> kind & 1 &&
            !compose(&map->ids[kind], old ? &old->ids[kind] : NULL, counts.ids[kind], tables[kind]))
            return false;
    return compose(&map->metrics, old ? &old->metrics : NULL, counts.metrics, remap->metrics);
}

bool pc_rank_store_adopt(pc_rank_store *store, pc_rank *rows, size_t count,
                         const pc_rank_store *from, const pc_dictionary *dictionary,
                         const pc_remap *remap) {
    /* By old map: first the kinds of id that its rows use, and then its new number. */
    uint32_t *maps = PC_NEW_ARRAY(uint32_t, from->maps.len + 1);
    bool ok = maps;
    for (size_t i = 0; ok && i < count; i++)
        maps[rows[i].map] |= rows[i].id_kinds;
    for (size_t old = 0; ok && old <= from->maps.len; old++) {
        if (!maps[old] || (!old && remap->is_identity)) {
            maps[old] = 0;
            continue;
        }
        ok = add_map(store, old ? &from->maps.items[old - 1] : NULL, maps[old], dictionary, remap);
        maps[old] = (uint32_t)store->maps.len;
    }
    for (size_t i = 0; ok && i < count; i++)
        rows[i].map = maps[rows[i].map];
    free(maps);
    return ok;
}

void pc_scan_free(pc_scan *scan) {
    pc_buffer_free(&scan->block);
    free(scan->memory.ids.items);
    free(scan->memory.values.items);
    scan->memory = (pc_slice_memory){0};
}

static unsigned part_of(const pc_slice_key *key) {
    if (key->interval != PC_WHOLE_RUN)
        return PC_SCAN_INTERVALS;
    if (key->unit != PC_NONE)
        return PC_SCAN_UNITS;
    return key->field == PC_FIELD_SELF && key->kind <= PC_OF_NODES ? PC_SCAN_SELF : PC_SCAN_OTHERS;
}

static inline uint32_t look_up(const pc_ids *map, uint32_t id) {
    return id < map->len ? map->items[id] : PC_NONE;
}

uint32_t pc_store_map_id(const pc_rank_store *store, const pc_rank *row, pc_id_kind kind,
                         uint32_t id) {
    return row->map ? look_up(&store->maps.items[row->map - 1].ids[kind], id) : id;
}

static void map_ids(pc_slice *slice, const pc_ids *map) {
    size_t len = 0;
    for (size_t i = 0; i < slice->len; i++) {
        uint32_t id = look_up(map, slice->ids[i]);
        slice->ids[len] = id;
        if (len < i)
            slice->values[len] = slice->values[i];
        len += id != PC_NONE;
    }
    slice->len = len;
}

bool pc_store_scan(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_error *err) {
    const pc_id_map *map = row->map ? &store->maps.items[row->map - 1] : NULL;
    if (!scan->has_selected && !pc_store_fetch(store, NULL, err))
        return false;
    pc_bytes block;
    if (!pc_blob_read(row->block, &scan->block, &block, err))
        return false;
    while (block.len) {
        pc_slice slice = {0};
        pc_bytes body;
        if (!pc_block_take_slice(&block, row->axis.first, &slice.key, &body))
            return pc_fail_damaged_block(err);
        if (map)
            slice.key.metric = look_up(&map->metrics, slice.key.metric);
        if (!(part_of(&slice.key) & scan->parts) || slice.key.metric == PC_NONE ||
            (scan->metric != PC_NONE && scan->metric != slice.key.metric))
            continue;
        if (!pc_slice_decode(body, &scan->memory, &slice, err))
            return false;
        if (map)
            map_ids(&slice, &map->ids[slice.key.kind]);
        if (!scan->visit(scan->context, &slice, err))
            return false;
    }
    return true;
}

typedef struct {
    pc_block_writer *writer;
    const pc_id_selection *selection;
} copier;

static bool copy_slice(void *context, const pc_slice *slice, pc_error *err) {
    (void)err;
    const copier *c = context;
    const pc_rankset *selected = c->selection ? &c->selection->ids[slice->key.kind] : NULL;
    for (size_t i = 0; i < slice->len; i++)
        if (!selected || pc_rankset_has(selected, slice->ids[i]))
            pc_block_add(c->writer, slice->ids[i], slice->values[i]);
    pc_block_end_slice(c->writer, slice->key);
    return true;
}

bool pc_rank_store_encode(const pc_rank_store *store, const pc_rank *row,
                          const pc_id_selection *selection, pc_scan *scan, pc_block_writer *writer,
                          pc_bytes *block, pc_error *err) {
    if (!row->map && !selection)
        return pc_store_fetch(store, NULL, err) &&
               pc_blob_read(row->block, &scan->block, block, err);
    copier c = {writer, selection};
    unsigned parts = selection ? PC_SCAN_SELF : PC_SCAN_ALL;
    *scan = (pc_scan){parts, PC_NONE, copy_slice, &c, scan->block, scan->memory};
    bool ok = pc_store_scan(store, row, scan, err);
    scan->context = NULL;
    return ok && pc_block_finish(writer, row->axis.first, block, err);
}
