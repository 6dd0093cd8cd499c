#include "lib/ops/operations.h"

#include "lib/ops/notification.h"

const struct operation *const store_operations[] = {
    &commit_operation, &read_operation,     &log_operation,          &lease_operation,
    &call_operation,   &snapshot_operation, &notification_operation, NULL};
