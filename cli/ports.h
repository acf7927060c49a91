/* Matches "[NAME=]VALUE" arguments with a model's inputs or outputs. */
#ifndef CLI_PORTS_H
#define CLI_PORTS_H

#include "options.h"

#include <gengine/gengine.h>

/* ge_model_input or ge_model_output. */
typedef const ge_port *(*port_getter)(const ge_model *model, size_t index);

/* Sets `values[port]` to each argument's VALUE; the array starts zeroed. Those without a name fill
 * the other ports in order, passing over inputs with a default if the rest need the values. */
bool assign_ports(const ge_model *model, port_getter port_at, const string_list *arguments,
                  const char **values, ge_error *error);

#endif
