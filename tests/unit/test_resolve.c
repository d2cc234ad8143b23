/* The resolver's rules, from tables and without files.
 *
 * A file is written as "NAME FACT... = DECISION". The decision is a rank, "*" for a merge of many,
 * or the reason why the file is left out, with "!" if that loses data. */
#include "job/input/resolve.h"
#include "tests/unit/unit.h"

#include <stdio.h>

typedef struct {
    const char *title;
    const char
        *policy; /* words as for a file: job=, ranks=, remove, append, and the output's facts */
    const char *files[12];
} scenario;

static const scenario ranks[] = {
    {"a gap in the names", "", {"p.0 = 0", "p.1 = 1", "p.3 = 3", "p.4 = 4"}},
    {"numbers that fill half", "", {"p.0 = 0", "p.1 = 1", "p.5 = 5"}},
    {"process ids", "", {"w-41230.prof = 0", "w-41231.prof = 1", "w-41240.prof = 2"}},
    {"dates", "", {"2026-01-03 = 0", "2026-02-04 = 1"}},
    {"a number that does not differ", "", {"j7.r0.v2 = 0", "j7.r2.v2 = 2"}},
    {"two numbers that differ", "", {"j7.r0 = 0", "j8.r2 = 1"}},
    {"a single file", "", {"p.3 = 0"}},
    {"a compressed one", "", {"p.0 = 0", "p.2.gz = 2", "p.3 = 3"}},
    {"a name among them", "", {"extra = 3", "p.0 = 0", "p.2 = 2"}},
    {"taken numbers", "", {"a/p.0 = 0", "a/p.2 = 2", "b/p.0 = 3", "b/p.2 = 4"}},
    {"a label joins nothing", "", {"a.0 rank=0 = 0", "b.0 = 1", "b.1 = 2"}},
    {"the output's numbers", "append holds=0-1", {"p.0 = 2", "p.1 = 3"}},
    {"--ranks", "ranks=2", {"p.0 = rank", "p.2 = 2", "x.html foreign = rank"}},
    {"a broken dump", "", {"p.0 = 0", "p.1 foreign = 1", "p.2 = 2", "x.html foreign = foreign!"}},
    {"converted files", "", {"n.0 rank=0 holds=0 = 0", "n.1 rank=1 holds=0 = 1"}},
    {"partials", "", {"n1 rank=1 holds=0 = 0", "n2 rank=2 holds=1-3 = *"}},
    {"a vanished file", "", {"p.0 = 0", "p.1 gone = 1", "p.2 = 2", "p.3 = 3", "a gone = 4"}},
};

static const scenario jobs[] = {
    {"the newest", "", {"p.0 of=8.0 start=2 = 0", "p.1 of=7.0 start=1 = older!"}},
    {"named outright", "", {"p.0 of=8.0 start=2 named = 0", "p.1 of=7.0 start=1 named = 1"}},
    {"--job", "job=7", {"p.0 of=8.0 start=2 = job", "p.1 of=7.0 = 1", "x = 2"}},
    {"an array",
     "",
     {"p.0 of=8.a array=8 start=2 = 0", "p.1 of=9.b array=8 start=3 = 1",
      "p.2 of=9.c array=8 start=1 = older!", "p.3 of=5.d array=5 start=1 = older!"}},
    {"the latest partials",
     "job=latest",
     {"a/n holds=0-1 has=0,1 in=7.0 start=1 = job", "b/n holds=0-1 has=2,3 in=7.1 start=2 = *",
      "c/n holds=0-1 = job", "d/p.4 of=7.1 start=2 = 4"}},
};

static const scenario repeats[] = {
    {"the latest dump", "", {"p.1 of=7 age=1 = superseded", "q.1.x of=7 age=2 = 1"}},
    {"equal dumps", "", {"p.1 of=7 = 1", "p.1.gz of=7 = superseded"}},
    {"a child is no version", "", {"p.1 of=7 = 1", "q.1 of=7 pid=8 = 1"}},
    {"a copy", "", {"p.0 = 0", "p.1 = 1", "p.1.bak copy = copy"}},
    {"a backup that differs", "", {"p.0 = 0", "p.1 = 1", "p.1.bak = 2"}},
    {"a dump was gzipped", "", {"p.0 = 0", "p.1 gone = copy", "p.1.gz = 1"}},
    {"an earlier merge", "", {"all holds=0-1 = merge", "p.0 = 0", "p.1 = 1"}},
    {"with more ranks", "", {"all holds=0-2 = merge!", "p.0 = 0", "p.1 = 1"}},
    {"of other ranks", "", {"all holds=4-5 = *", "p.0 rank=0 = 0", "p.1 rank=1 = 1"}},
    {"an unquoted p.*", "", {"p.0 named = 0", "p.1 named = 1", "p.all named holds=0-1 = merge"}},
    {"a merge that is meant", "", {"old named holds=0-1 = *", "p.0 named = 2", "p.1 named = 3"}},
    {"an unquoted *",
     "",
     {"old named holds=0-1 value=3 = merge", "p.0 named value=1 = 0", "p.1 named value=2 = 1"}},
    {"a merge of the processes",
     "",
     {"a/all named holds=0-1 has=0,1 = superseded", "b/p.0 of=7 = 0", "b/p.1 of=7 = 1"}},
    {"a merge that has more", "", {"all holds=0-1 has=0,1 = *", "p.1 of=7 = superseded"}},
    {"a merge that is behind", "", {"all holds=0-1 has=0,1 = superseded!", "p.1 of=7 age=2 = 1"}},
    {"a sum", "", {"a value=1 = 0", "b value=2 = 1", "c value=3 = sum"}},
    {"no sum", "", {"a value=1 = 0", "b value=2 = 1", "c value=3.001 = 2"}},
    {"one other is no sum", "", {"a value=1 = 0", "b value=1 = 1"}},
    {"numbered like the others", "", {"p.0 value=1 = 0", "p.1 value=2 = 1", "p.2 value=3 = 2"}},
    {"named outright", "", {"a value=1 = 0", "b value=2 = 1", "c value=3 named = 2"}},
    {"two sums", "", {"a value=3 = sum", "b value=3 = sum", "p.0 value=1 = 0", "p.1 value=2 = 1"}},
};

static const scenario outputs[] = {
    {"held", "append holds=0-1 has=0,1", {"p.1 of=7 = held", "p.2 of=7 = 2"}},
    {"held in part", "append holds=0-1 has=0,1", {"p.1 of=7 age=2 = held!"}},
    {"written anew", "append holds=0-1 has=0,1", {"p.0 of=7 age=2 = 0", "p.1 of=7 = 1"}},
    {"with other data", "append holds=0-2 has=0,1 others", {"p.0 of=7 = held", "p.1 of=7 = held"}},
    {"not from a merge", "append holds=0-1 has=0,1", {"all holds=0-1 has=0,1 = held"}},
    {"the output makes way", "remove holds=0-1 has=0,1", {"p.1 of=7 age=2 = 1"}},
    {"running", "remove", {"p.0 of=7 = 0", "p.1 of=7 running = running!"}},
    {"running, not removed", "", {"p.1 of=7 running = 1"}},
};

static const scenario texts[] = {
    {"beside dumps", "", {"energy.txt text = text!", "p.0 = 0"}},
    {"in another directory", "", {"a/stacks text = 0", "b/p.0 = 1"}},
    {"named or numbered", "", {"a text named = 2", "p.0 = 3", "s.1 text rank=1 = 1"}},
    {"alone", "", {"stacks text = 0"}},
    {"alone under --remove", "remove", {"energy.txt text = 0 stays"}},
    {"a series", "remove", {"s.0 text = 0 stays", "s.1 text = 1 stays"}},
    {"with their merge", "", {"all holds=0-1 = merge", "s.0 text = 0", "s.1 text = 1"}},
    {"beside a merge", "", {"all holds=0-1 = *", "energy.txt text = text!"}},
    {"folded beside a job", "", {"all.folded folded = text!", "p.0 = 0", "p.1 = 1"}},
    {"folded beside one dump", "", {"a.folded folded = 0", "b = 1"}},
    {"folded that is named", "", {"a.folded folded named = 2", "p.0 = 0", "p.1 = 1"}},
    {"folded ranks", "", {"p.0 = 0", "p.1 = 1", "s.2 folded = 2", "s.3 folded = 3"}},
    {"other JSON", "", {"config.json json = foreign!", "p.0 = 0", "p.1 json = 1"}},
    {"only JSON", "", {"config.json json = 0"}},
    {"bare text", "", {"a/params bare = text!", "b/s.0 text = 0", "b/s.1 bare = 1"}},
};

static const char *const reasons[] = {
    [PC_SKIP_FOREIGN] = "foreign", [PC_SKIP_TEXT] = "text",
    [PC_SKIP_COPY] = "copy",       [PC_SKIP_SUM] = "sum",
    [PC_SKIP_OLDER_JOB] = "older", [PC_SKIP_OTHER_JOB] = "job",
    [PC_SKIP_OTHER_RANK] = "rank", [PC_SKIP_SUPERSEDED] = "superseded",
    [PC_SKIP_MERGE] = "merge",     [PC_SKIP_OLDER_MERGE] = "older merge",
    [PC_SKIP_RUNNING] = "running", [PC_SKIP_IN_OUTPUT] = "held"};

/* The value of the word KEY=VALUE before the decision, "" for a bare word, or `otherwise`. */
static const char *fact(pc_arena *arena, const char *line, const char *key, const char *otherwise) {
    for (pc_bytes rest = pc_bytes_of(line); rest.len && !pc_bytes_starts(rest, "= ");) {
        pc_bytes value = pc_bytes_split(&rest, ' ');
        if (pc_bytes_is(pc_bytes_split(&value, '='), key))
            return pc_arena_copy(arena, value);
    }
    return otherwise;
}

static pc_origin origin_of(const char *job, uint32_t rank, uint32_t pid, int64_t start,
                           int64_t age) {
    pc_origin origin = {true, .rank = rank, .pid = pid, .start_ms = start, .elapsed_ms = age};
    snprintf(origin.job, sizeof origin.job, "%s", job);
    return origin;
}

static uint32_t number(pc_arena *arena, const char *line, const char *key, const char *otherwise) {
    return (uint32_t)strtoul(fact(arena, line, key, otherwise), NULL, 10);
}

/* "holds=RANKS has=RANKS" is a merge with the processes that "of=7" gives those ranks. */
static void read_provenance(pc_arena *arena, const char *line, pc_provenance *held) {
    pc_error err;
    pc_rankset known = {0};
    assert_true(pc_rankset_parse(&held->ranks, pc_bytes_of(fact(arena, line, "holds", "")), &err));
    assert_true(pc_rankset_parse(&known, pc_bytes_of(fact(arena, line, "has", "")), &err));
    snprintf(held->job, sizeof held->job, "%s", fact(arena, line, "in", "7"));
    held->start_ms = number(arena, line, "start", "1");
    held->has_others = fact(arena, line, "others", NULL);
    for (uint32_t rank = 0; rank < pc_rankset_end(&known); rank++) {
        pc_origin origin = origin_of(held->job, rank, 1, held->start_ms, 1);
        if (pc_rankset_has(&known, rank))
            assert_true(PC_PUSH(held->processes, pc_origin_process(&origin)));
    }
    pc_provenance_sort(held);
    pc_rankset_free(&known);
}

static void read_record(pc_arena *arena, const char *line, pc_candidate *file) {
    pc_buffer record = {0};
    if (fact(arena, line, "of", NULL)) {
        uint32_t rank = (uint32_t)strtoul(strchr(file->path, '.') + 1, NULL, 10);
        pc_origin origin =
            origin_of(fact(arena, line, "of", ""), rank, number(arena, line, "pid", "1"),
                      number(arena, line, "start", "1"), number(arena, line, "age", "1"));
        snprintf(origin.array, sizeof origin.array, "%s", fact(arena, line, "array", ""));
        pc_origin_format(&origin, &record);
    } else if (fact(arena, line, "holds", NULL)) {
        pc_provenance held = {0};
        read_provenance(arena, line, &held);
        pc_provenance_format(&held, &record);
        pc_provenance_free(&held);
    }
    assert_true(pc_candidate_set_record(file, pc_buffer_bytes(&record), arena));
    pc_buffer_free(&record);
}

/* Its `problem` is the whole line. */
static pc_candidate read_file(pc_arena *arena, const char *line) {
    pc_bytes rest = pc_bytes_of(line);
    pc_candidate file = pc_candidate_at(pc_arena_copy(arena, pc_bytes_split(&rest, ' ')));
    const char *facts = (const char *)rest.data;
    file.problem = line;
    file.directory = file.path[1] == '/' ? (uint32_t)file.path[0] : 0;
    file.found_by = fact(arena, facts, "named", NULL) ? PC_NAMED : PC_CAUGHT;
    file.rank = number(arena, facts, "rank", "4294967295");
    file.kind = fact(arena, facts, "foreign", NULL)  ? PC_FILE_FOREIGN
                : fact(arena, facts, "folded", NULL) ? PC_FILE_FOLDED
                : fact(arena, facts, "json", NULL)   ? PC_FILE_JSON
                : fact(arena, facts, "text", NULL)   ? PC_FILE_TEXT
                : fact(arena, facts, "bare", NULL)   ? PC_FILE_BARE_TEXT
                                                     : PC_FILE_PROFILE;
    file.history = fact(arena, facts, "gone", NULL) ? PC_VANISHED : PC_NO_HISTORY;
    file.is_copy = fact(arena, facts, "copy", NULL);
    file.is_running = fact(arena, facts, "running", NULL);
    if (fact(arena, facts, "value", NULL)) {
        double value = strtod(fact(arena, facts, "value", ""), NULL);
        pc_fingerprint *print = pc_arena_allocate(arena, sizeof *print);
        *print = (pc_fingerprint){value, 1.3 * value, 1.7 * value, 1};
        file.fingerprint = print;
    }
    read_record(arena, facts, &file);
    return file;
}

static void check_decision(const scenario *s, const char *line, const pc_decision *decision) {
    const char *wanted = strstr(line, " = ") + 3;
    char rank[16] = "*";
    char found[64];
    if (decision->rank != PC_NONE)
        snprintf(rank, sizeof rank, "%u", decision->rank);
    bool is_used = decision->kind == PC_USE;
    snprintf(found, sizeof found, "%s%s%s", is_used ? rank : reasons[decision->kind],
             decision->is_loss ? "!" : "",
             strstr(wanted, " stays") && decision->must_stay ? " stays" : "");
    if (strcmp(found, wanted) != 0)
        fail_msg("%s: %s, but the decision is %s", s->title, line, found);
}

static void check(const scenario *scenarios, size_t count) {
    for (const scenario *s = scenarios; s < scenarios + count; s++) {
        pc_arena arena = {0};
        pc_candidates files = {0};
        pc_provenance held = {0};
        for (size_t i = 0; s->files[i]; i++)
            assert_true(PC_PUSH(files, read_file(&arena, s->files[i])));
        PC_SORT(files, pc_candidate_compare_places);
        read_provenance(&arena, s->policy, &held);
        pc_policy policy = {fact(&arena, s->policy, "job", NULL), .output = &held,
                            .removes = fact(&arena, s->policy, "remove", NULL),
                            .adds_to_output = fact(&arena, s->policy, "append", NULL)};
        assert_true(pc_rankset_parse(
            &policy.only_ranks, pc_bytes_of(fact(&arena, s->policy, "ranks", "")), &(pc_error){0}));
        pc_decision *decisions = pc_resolve(&files, &policy);
        assert_non_null(decisions);
        for (size_t i = 0; i < files.len; i++)
            check_decision(s, files.items[i].problem, &decisions[i]);
        free(decisions);
        free(files.items);
        pc_rankset_free(&policy.only_ranks);
        pc_provenance_free(&held);
        pc_arena_free(&arena);
    }
}

static void each_file_gets_its_rank(void **state) {
    (void)state;
    check(ranks, PC_COUNT(ranks));
}

static void one_job_is_chosen(void **state) {
    (void)state;
    check(jobs, PC_COUNT(jobs));
}

static void nothing_counts_twice(void **state) {
    (void)state;
    check(repeats, PC_COUNT(repeats));
}

static void an_output_gets_only_what_it_lacks(void **state) {
    (void)state;
    check(outputs, PC_COUNT(outputs));
}

static void other_text_is_not_taken_for_stacks(void **state) {
    (void)state;
    check(texts, PC_COUNT(texts));
}

static void only_firm_ranks_of_one_node_are_joined(void **state) {
    (void)state;
    static const char *const lines[] = {"a.0 rank=0", "b.0 rank=0", "c.0 rank=0", "d.1 rank=1"};
    pc_arena arena = {0};
    pc_candidate files[PC_COUNT(lines)];
    for (size_t i = 0; i < PC_COUNT(lines); i++) {
        files[i] = read_file(&arena, lines[i]);
        files[i].node = (uint32_t[]){PC_NONE, 1, 2, PC_NONE}[i];
    }
    pc_decision *decisions = pc_resolve(&(pc_candidates){files, PC_COUNT(files)}, &(pc_policy){0});
    for (size_t i = 0; i < PC_COUNT(lines); i++) {
        assert_int_equal(decisions[i].group, ((uint32_t[]){0, 0, 1, 2})[i]);
        assert_int_equal(decisions[i].node, ((uint32_t[]){1, 1, 2, PC_NONE})[i]);
    }
    free(decisions);
    pc_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_file_gets_its_rank),
                                       cmocka_unit_test(one_job_is_chosen),
                                       cmocka_unit_test(nothing_counts_twice),
                                       cmocka_unit_test(an_output_gets_only_what_it_lacks),
                                       cmocka_unit_test(other_text_is_not_taken_for_stacks),
                                       cmocka_unit_test(only_firm_ranks_of_one_node_are_joined)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
