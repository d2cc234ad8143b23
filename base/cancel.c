#include "base/cancel.h"

static _Thread_local pc_cancel_check *current_check;
static _Thread_local void *current_context;

void pc_cancel_set_check(pc_cancel_check *check, void *context) {
    current_check = check;
    current_context = context;
}

bool pc_cancel_is_possible(void) {
    return current_check;
}

bool pc_may_continue(pc_error *err) {
    return !current_check || current_check(current_context, err);
}
