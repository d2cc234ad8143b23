#include "base/env/job_identity.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

/* `settings` are NAME=VALUE, separated by spaces. */
static pc_origin identity_with(const char *settings) {
    char *words = strdup(settings);
    clearenv();
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        const char *name = strsep(&word, "=");
        setenv(name, word, 1);
    }
    free(words);
    return pc_identity_for_output(NULL).origin;
}

#define SRUN "SLURM_JOB_ID=12 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_ID=3"
#define MPIRUN "SLURM_JOB_ID=12 OMPI_COMM_WORLD_RANK=1 PMIX_NAMESPACE="

static void a_job_id_is_the_schedulers_and_the_launchs(void **state) {
    (void)state;
    pc_origin step = identity_with(SRUN);
    assert_string_equal(step.job, "12.3");
    assert_int_equal(step.rank, 5);
    assert_int_equal(step.size, 8);
    pc_origin other = identity_with(SRUN " PMIX_RANK=5 PMIX_NAMESPACE=slurm.pmix.12.3");
    assert_string_equal(other.job, "12.3");
    other = identity_with(SRUN " PMI_RANK=5 PMI_SIZE=8 PALS_RANKID=5 PALS_APID=12.3");
    assert_string_equal(other.job, "12.3");
    other = identity_with(SRUN " SLURM_RESTART_COUNT=1");
    assert_string_equal(other.job, "12.3r1");

    pc_origin first_node = identity_with(MPIRUN "a");
    other = identity_with(SRUN " " MPIRUN "a");
    assert_string_equal(other.job, first_node.job);
    other = identity_with(MPIRUN "b");
    assert_string_not_equal(other.job, first_node.job);
    assert_true(pc_job_id_matches(other.job, "12"));
    assert_false(pc_job_id_matches(other.job, "1"));

    other = identity_with("FLUX_TASK_RANK=0 FLUX_JOB_ID=fZ FLUX_JOB_ID_PATH=/\xC6\x92X/\xC6\x92Z");
    assert_true(pc_job_id_matches(other.job, "fX"));
}

#define TORCH "RANK=2 WORLD_SIZE=3"
#define TORCHRUN TORCH " TORCHELASTIC_RUN_ID=none"
#define BATCH "SLURM_JOB_ID=12 SLURM_PROCID=0 SLURM_STEP_ID="

/* No ancestor has these variables, so none of them was set later than another. */
static void the_rank_is_that_of_the_innermost_launcher(void **state) {
    (void)state;
    static const struct {
        const char *settings;
        uint32_t rank, size;
        bool is_launched; /* as far as a merge is concerned */
    } cases[] = {
        {TORCH, 2, 3, false},
        {TORCHRUN, 2, 3, false},
        {TORCHRUN " " SRUN, 2, 3, false},
        {TORCHRUN " PMI_RANK=1 PMI_SIZE=2", 2, 3, false},
        {TORCH " " SRUN, 5, 8, true},
        {TORCH " CROSS_SIZE=1 " SRUN, 2, 3, false},
        {TORCH " CROSS_SIZE=3 PMI_RANK=2 PMI_SIZE=3", 2, 3, false},
        {TORCH " PMI_RANK=2 PMI_SIZE=3", 2, 3, true}, /* deepspeed --launcher impi */
        {"PMI_RANK=4x PMI_SIZE=6", 0, 1, false},
        {"PMI_RANK=99999999999999999999 PMI_SIZE=6", 0, 1, false},
        {"RANK=2", 0, 1, false},
        {"RANK=3 WORLD_SIZE=3", 0, 1, false},
        {"RANK=first WORLD_SIZE=3", 0, 1, false},
        {BATCH "-5", 0, 1, false},
        {BATCH "-6", 0, 1, false},
        {BATCH "4294967290", 0, 1, false},
        {BATCH "batch", 0, 1, false},
        {BATCH "0", 0, 0, true},
        {"PMI_ID=4", 4, 0, true},
        {"PMI_ID=4 MV2_COMM_WORLD_RANK=4 MV2_COMM_WORLD_SIZE=6", 4, 6, true},
        {"PMI_ID=4 MVP_COMM_WORLD_RANK=4 MVP_COMM_WORLD_SIZE=6", 4, 6, true},
        {"PMI_RANK=0 PMI_SIZE=1 MV2_COMM_WORLD_RANK=4 MV2_COMM_WORLD_SIZE=6", 4, 6, true},
        {"PMIX_RANK=4 JSM_NAMESPACE_RANK=4 JSM_NAMESPACE_SIZE=6", 4, 6, true},
        {"PALS_RANKID=4 PALS_LOCAL_SIZE=2", 4, 0, true},
        {"PALS_RANKID=4 FLUX_TASK_RANK=4 FLUX_JOB_SIZE=6", 4, 6, true},
        {"HOROVOD_RANK=2 HOROVOD_SIZE=3", 2, 3, false},
        {"HOROVOD_RANK=2 HOROVOD_SIZE=3 " SRUN, 2, 3, false},
        {SRUN " SLURM_PTY_PORT=1", 5, 8, true},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_origin origin = identity_with(cases[i].settings);
        if (origin.rank != cases[i].rank || origin.size != cases[i].size ||
            (pc_launcher_detect().name != NULL) != cases[i].is_launched)
            fail_msg("%s: rank %u of %u", cases[i].settings, origin.rank, origin.size);
    }
    pc_origin in_script = identity_with(BATCH "-5 PMI_RANK=1");
    assert_string_equal(in_script.job, "12");
}

static void another_process_has_the_rank_that_it_was_started_with(void **state) {
    (void)state;
    static const struct {
        const char *settings;
        long rank;
    } cases[] = {
        {SRUN, 5},
        {"PMI_ID=4", 4},
        {TORCH, 2},
        {TORCH " " SRUN, 5},
        {TORCHRUN " " SRUN, 2},
        {TORCH " CROSS_SIZE=1 " SRUN, 2},
        {"HOROVOD_RANK=2 HOROVOD_SIZE=3 " SRUN, 2},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        uint8_t text[256];
        size_t len = strlen(cases[i].settings);
        for (size_t at = 0; at < len; at++)
            text[at] = cases[i].settings[at] == ' ' ? 0 : (uint8_t)cases[i].settings[at];
        assert_int_equal(pc_launcher_of_environment((pc_bytes){text, len}).rank, cases[i].rank);
    }
    assert_null(pc_launcher_of_environment(pc_bytes_of("SLURM_PROCID=0")).name);
}

static void the_nodes_of_a_torchrun_launch_agree(void **state) {
    (void)state;
#define NODE TORCHRUN " GROUP_WORLD_SIZE=3 MASTER_PORT="
    pc_origin first = identity_with(NODE "1 MASTER_ADDR=localhost " BATCH "0");
    pc_origin other = identity_with(NODE "1 MASTER_ADDR=n1 " BATCH "1"); /* one srun a node */
    assert_string_equal(first.job, other.job);
    other = identity_with(NODE "2 " BATCH "0");
    assert_string_not_equal(first.job, other.job);
    first = identity_with(NODE "1 " SRUN);
    other = identity_with(NODE "1 " SRUN " SLURM_STEP_ID=4");
    assert_string_not_equal(first.job, other.job);
}

static void a_launcher_names_each_of_its_launches(void **state) {
    (void)state;
    static const char *const launchers[] = {
        "MV2_COMM_WORLD_RANK=%d MV2_COMM_WORLD_SIZE=2 MPIRUN_ID=%d",
        "HOROVOD_RANK=%d HOROVOD_SIZE=2 HOROVOD_GLOO_RENDEZVOUS_PORT=%d",
        "JSM_NAMESPACE_RANK=%d PMIX_NAMESPACE=%d",
        "PALS_RANKID=%d PALS_APID=%d",
        "MV2_COMM_WORLD_RANK=%d MPIRUN_ID=%d PALS_APID=12.3",
        "PMIX_NAMESPACE=1 FLUX_TASK_RANK=%d FLUX_JOB_ID_PATH=/fX FLUX_JOB_ID=f%d",
    };
    for (size_t i = 0; i < PC_COUNT(launchers); i++) {
        pc_origin origins[3];
        for (int k = 0; k < 3; k++) { /* two ranks of one launch, and one of the next */
            char settings[128];
            snprintf(settings, sizeof settings, launchers[i], k % 2, k / 2);
            origins[k] = identity_with(settings);
        }
        assert_string_equal(origins[0].job, origins[1].job);
        assert_string_not_equal(origins[0].job, origins[2].job);
    }
}

static void the_tasks_of_an_array_keep_their_own_jobs(void **state) {
    (void)state;
    static const struct {
        const char *settings, *job, *array;
    } cases[] = {
        {"SLURM_JOB_ID=15 SLURM_ARRAY_JOB_ID=12", "15", "12"},
        {"SLURM_JOB_ID=15", "15", ""},
        {"PBS_JOBID=12[4].head", "12[4].head", "12[].head"},
        {"PBS_JOBID=12.head", "12.head", ""},
        {"LSB_JOBID=12 LSB_JOBINDEX=4", "12.4", "12"},
        {"LSB_JOBID=12 LSB_JOBINDEX=0", "12", ""},
        {"FLUX_JOB_ID=fX LSB_JOBID=12 LSB_JOBINDEX=4", "fX", ""},
        {"SLURM_JOB_ID=15 JOB_ID=12 SGE_TASK_ID=4", "15", ""},
        {"JOB_ID=12 SGE_TASK_ID=4", "12.4", "12"},
        {"JOB_ID=12 SGE_TASK_ID=undefined", "12", ""},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_origin origin = identity_with(cases[i].settings);
        *strrchr(origin.job, '.') = 0; /* the launch */
        assert_string_equal(origin.job, cases[i].job);
        assert_string_equal(origin.array, cases[i].array);
    }
    identity_with("JOB_ID=12");
    assert_null(pc_scheduler_job());
    identity_with("JOB_ID=12 SGE_TASK_ID=undefined NHOSTS=3");
    assert_int_equal(pc_scheduler_nodes(), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_id_is_the_schedulers_and_the_launchs),
        cmocka_unit_test(the_rank_is_that_of_the_innermost_launcher),
        cmocka_unit_test(another_process_has_the_rank_that_it_was_started_with),
        cmocka_unit_test(the_nodes_of_a_torchrun_launch_agree),
        cmocka_unit_test(a_launcher_names_each_of_its_launches),
        cmocka_unit_test(the_tasks_of_an_array_keep_their_own_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
