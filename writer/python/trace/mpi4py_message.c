#include "writer/python/trace/mpi4py_message.h"

#include "writer/python/trace/intercept.h"

struct pc_message_layout {
    const char *methods; /* separated by spaces */
    const char *peer, *tag;
    size_t peer_at, tag_at;
    int32_t default_tag;
};

/* A call that sends and receives is taken to wait for its source. */
static const pc_message_layout layouts[] = {
    {"Send Ssend Bsend Rsend send ssend bsend", "dest", "tag", 2, 3, 0},
    {"Recv recv", "source", "tag", 2, 3, -1},
    {"Probe Mprobe probe mprobe", "source", "tag", 1, 2, -1},
    {"Sendrecv sendrecv", "source", "recvtag", 5, 6, -1},
    {"Sendrecv_replace", "source", "recvtag", 4, 5, -1},
};

const pc_message_layout *pc_message_layout_of(const char *class_name, PyObject *name) {
    if (!class_name || strcmp(class_name, "Comm") != 0)
        return NULL;
    const char *text = PyUnicode_AsUTF8(name);
    for (size_t i = 0; text && i < PC_COUNT(layouts); i++)
        for (pc_bytes rest = pc_bytes_of(layouts[i].methods); rest.len;)
            if (pc_bytes_is(pc_bytes_split(&rest, ' '), text))
                return &layouts[i];
    return NULL;
}

static PyObject *find_argument(PyObject *const *args, size_t count, PyObject *keywords,
                               size_t position, const char *name) {
    if (position < count)
        return args[position];
    if (keywords && PyDict_Check(keywords))
        return PyDict_GetItemString(keywords, name);
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i), name) == 0)
            return args[count + (size_t)i];
    return NULL;
}

/* -1 for wildcards, which are negative. It runs no __index__ that the program has written. */
static int32_t to_number(PyObject *argument) {
    bool has_plain_index =
        PyLong_Check(argument) || !PyType_HasFeature(Py_TYPE(argument), Py_TPFLAGS_HEAPTYPE);
    long number = has_plain_index ? PyLong_AsLong(argument) : -1;
    PyErr_Clear();
    return number >= 0 && number <= INT32_MAX ? (int32_t)number : -1;
}

static PyObject *call_method(PyObject *object, const char *name) {
    return object ? PyObject_CallMethod(object, name, NULL) : NULL;
}

static void free_group(PyObject *group) {
    PyErr_Clear();
    Py_XDECREF(call_method(group, "Free"));
    Py_XDECREF(group);
}

/* The arguments are a communicator, COMM_WORLD and a rank, which is known to be in range before MPI
 * sees it, since MPI may end the job for one that is not. */
static PyObject *translate(PyObject *unused, PyObject *const *args, Py_ssize_t count) {
    (void)unused;
    (void)count;
    PyObject *is_inter = PyObject_IsTrue(args[0]) == 1 ? call_method(args[0], "Is_inter") : NULL;
    PyObject *group =
        is_inter ? call_method(args[0], is_inter == Py_True ? "Get_remote_group" : "Get_group")
                 : NULL;
    PyObject *size = call_method(group, "Get_size");
    bool is_in_range = size && PyObject_RichCompareBool(args[2], size, Py_LT) == 1;
    PyObject *world = is_in_range ? call_method(args[1], "Get_group") : NULL;
    PyObject *ranks =
        world ? PyObject_CallMethod(group, "Translate_ranks", "[O]O", args[2], world) : NULL;
    PyObject *rank = ranks ? PySequence_GetItem(ranks, 0) : NULL;
    free_group(world);
    free_group(group);
    Py_XDECREF(is_inter);
    Py_XDECREF(size);
    Py_XDECREF(ranks);
    PyErr_Clear();
    return rank ? rank : PyLong_FromLong(-1);
}

static int32_t ask_for_world_rank(PyObject *communicator, PyObject *world, int32_t rank) {
    static PyMethodDef method = {"translate", (PyCFunction)(void (*)(void))translate,
                                 METH_FASTCALL};
    PyObject *function = PyCFunction_New(&method, NULL);
    PyObject *args[] = {communicator, world, PyLong_FromLong(rank)};
    PyObject *answer = function && args[2] ? pc_call_unseen(function, args, PC_COUNT(args)) : NULL;
    int32_t world_rank = answer ? to_number(answer) : -1;
    Py_XDECREF(function);
    Py_XDECREF(args[2]);
    Py_XDECREF(answer);
    PyErr_Clear();
    return world_rank;
}

/* Asking takes microseconds, so the answers are remembered. */
static int32_t to_world_rank(PyObject *module, PyObject *communicator, int32_t rank) {
    static struct answer {
        PyObject *communicator; /* a weak reference, since another may get its address */
        int32_t rank, world_rank;
    } answers[256];
    static PyObject *world;
    if (!world && !(world = PyObject_GetAttrString(module, "COMM_WORLD")))
        PyErr_Clear();
    if (rank < 0 || communicator == world)
        return rank;
    PyObject *reference = world ? PyWeakref_NewRef(communicator, NULL) : NULL;
    if (!reference) {
        PyErr_Clear();
        return -1;
    }
    struct answer *known =
        &answers[((uintptr_t)communicator / sizeof(PyObject) + (size_t)rank) % PC_COUNT(answers)];
    if (known->communicator == reference && known->rank == rank) {
        Py_DECREF(reference);
        return known->world_rank;
    }
    int32_t world_rank = ask_for_world_rank(communicator, world, rank);
    Py_XDECREF(known->communicator);
    *known = (struct answer){reference, rank, world_rank};
    return world_rank;
}

pc_mpi_message pc_message_of_call(const pc_message_layout *layout, PyObject *module,
                                  PyObject *const *args, size_t count, PyObject *keywords) {
    if (!layout || !count)
        return PC_NO_MESSAGE;
    PyObject *peer = find_argument(args, count, keywords, layout->peer_at, layout->peer);
    PyObject *tag = find_argument(args, count, keywords, layout->tag_at, layout->tag);
    return (pc_mpi_message){peer ? to_world_rank(module, args[0], to_number(peer)) : -1,
                            tag ? to_number(tag) : layout->default_tag};
}
