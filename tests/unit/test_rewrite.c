#include "merge/transform/rewrite_paths.h"
#include "tests/unit/unit.h"

typedef struct {
    const char *text, *expected; /* NULL if it stays */
} example;

static const example names[] = {
    {"<function f at 0x7f12>", "<function f>"},
    {"object_at_0x7f12", "object"},
    {"Lambda$7/0x00000008010a4c00", "Lambda$7"},
    {"app.Main$$Lambda$7/0x7f12.run", "app.Main$$Lambda$7.run"},
    {"app/Main$$Lambda.0x00007f1200a4c000.apply_[j]", "app/Main$$Lambda.apply_[j]"},
    {"Main$$Lambda$7/1831932724.run", "Main$$Lambda$7.run"},
    {"Main$$Lambda$7+0x0000000800c0b000.1831932724.run", "Main$$Lambda$7.run"},
    {"LambdaForm$DMH/0x0000000800c01000.invoke", "LambdaForm$DMH.invoke"},
    {"#<Class:0x00007f12a4c0b000>#load", "#<Class>#load"},
    {"Solver@0x7f12a4c0b000", "Solver"},
    {"tid:4711", "tid"},
    {"thread (24793): MainThread", "thread: MainThread"},
    {"thread (0x7F12A4C0)", "thread"},
    {"[GC Thread#0 tid=4711]", "[GC Thread#0]"},
    {"heat-mpi-4711/4712", "heat-mpi"},
    {"heat-?/4712", "heat"},
    {"[perf-10939.map]_[j]", "[perf.map]_[j]"},
    {"process 123:\"python app.py --password=x\"", "process:\"app.py\""},
    {"lib.so+0x1a40"},
    {"libhuge.so+0x1234567890"},
    {"lib.so@0x0000000000001a40"},
    {"0x7f12a4c0b000"},
    {"[0x7f12a4c0b000]"},
    {"<unknown at 0x7f12a4c0b000>"},
    {"<native symbol 0x7f12a4c0b000>"},
    {"sub_0x7f12a4c0b000"},
    {"crc<0xEDB88320>"},
    {"look_at_0xygen"},
    {"Lambda.2"},
    {"tid:3"},
    {"thread 1"},
    {"worker-1/2"},
    {"P256"},
};

static const example descriptions[] = {
    {"Program: app.py --password=x", "Program: app.py"},
    {"Program: solver hunter2", "Program: solver"},
    {"/opt/app.py hunter2", "/opt/app.py"},
    {"solver password=x", "solver"},
    {"'my app.py' --password=x", "'my app.py'"},
    {"/usr/bin/python3.12 -u -X dev app.py hunter2", "app.py"},
    {"python -m pkg.solver hunter2", "pkg.solver"},
    {"python -uc login('hunter2') a.py", "python"},
    {"python -m vmprof --web-auth hunter2 app.py", "vmprof"},
    {"/lib/memray/__main__.py run --native -o out.bin app.py hunter2", "app.py"},
    {"Profile at /opt/app.py:12"},
    {"Profile of ranks 0-3"},
    {"nightly run - large mesh"},
    {""},
};

static void check(const pc_rewrite_rules *rules, example row, bool is_name) {
    pc_dictionary dictionary = {0};
    pc_path_rewriter rewriter = {.rules = rules};
    assert_true(pc_dictionary_init(&dictionary));
    pc_bytes text = pc_bytes_of(row.text);
    /* A second pass, as over a .pcprof file, changes nothing more. */
    for (int pass = 0; pass < 2; pass++) {
        pc_frame frame = {.name = pc_dictionary_string(&dictionary, text)};
        if (is_name)
            text =
                pc_frame_name(&dictionary, pc_path_rewriter_frame(&rewriter, &dictionary, frame));
        else
            text = pc_dictionary_text(&dictionary,
                                      pc_path_rewriter_description(&rewriter, &dictionary, text));
        assert_string_equal((const char *)text.data, row.expected ? row.expected : row.text);
    }
    pc_path_rewriter_free(&rewriter);
    pc_dictionary_free(&dictionary);
}

static const pc_rewrite_rules keep_all = {.keep_addresses = true, .keep_arguments = true};

static void names_lose_what_differs_by_process(void **state) {
    (void)state;
    for (size_t i = 0; i < PC_COUNT(names); i++) {
        check(&(pc_rewrite_rules){0}, names[i], true);
        check(&keep_all, (example){names[i].text}, true);
    }
}

static void descriptions_lose_their_arguments(void **state) {
    (void)state;
    for (size_t i = 0; i < PC_COUNT(descriptions); i++) {
        check(&(pc_rewrite_rules){0}, descriptions[i], false);
        check(&keep_all, (example){descriptions[i].text}, false);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_lose_what_differs_by_process),
                                       cmocka_unit_test(descriptions_lose_their_arguments)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
