noinst_LTLIBRARIES += lib/libcore.la
lib_libcore_la_CPPFLAGS = $(LIBGENGINE_CPPFLAGS) -I$(srcdir)/core $(YAML_CFLAGS) \
	-DGE_PLUGIN_DIR='"$(plugindir)"'
lib_libcore_la_LIBADD = $(YAML_LIBS) $(DL_LIBS) -lm
lib_libcore_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libcore_la_SOURCES = \
	core/base/arena.c core/base/arena.h core/base/bounds.h core/base/error.c core/base/error.h \
	core/base/heap.c core/base/heap.h core/base/log.c core/base/log.h core/base/mapping.c \
	core/base/mapping.h core/base/number.c core/base/number.h core/base/tensor.c \
	core/base/strings.c core/base/strings.h core/base/tensor.h \
	core/compiler/compile.c core/compiler/compile.h core/compiler/lower_calls.c \
	core/compiler/lower_state.c core/compiler/lower_while.c core/compiler/options.c \
	core/compiler/convert.c core/compiler/convert.h core/compiler/feedback.c \
	core/compiler/delegate/delegate.h core/compiler/delegate/fallback.c \
	core/compiler/delegate/instance.c core/compiler/delegate/outline.c \
	core/compiler/delegate/partition.c core/compiler/delegate/partition.h \
	core/compiler/delegate/region.c core/compiler/delegate/shapes.c \
	core/compiler/passes/cse.c core/compiler/passes/edit.c core/compiler/passes/fold.c \
	core/compiler/passes/infer.c core/compiler/passes/infer_calls.c \
	core/compiler/passes/infer_main.c \
	core/compiler/passes/inline.c core/compiler/passes/kernels.c core/compiler/passes/levels.c \
	core/compiler/passes/link.c core/compiler/passes/passes.h core/compiler/passes/pipeline.c \
	core/compiler/passes/literals.c core/compiler/passes/real_numbers.c \
	core/compiler/passes/recursion.c core/compiler/passes/rewrite.c core/compiler/passes/scales.c \
	core/compiler/passes/specialization.c core/compiler/passes/specialization.h \
	core/formats/file/access.c core/formats/file/file.h core/formats/file/identify.c \
	core/formats/file/channel.c core/formats/file/channel.h core/formats/file/plugin_reader.c \
	core/formats/graph/model_file.h core/formats/graph/names.c core/formats/graph/names.h \
	core/formats/graph/read.c core/formats/graph/read_graph.c core/formats/graph/read_node.c \
	core/formats/graph/read_state.c core/formats/graph/read_value.c core/formats/graph/reader.h \
	core/formats/graph/control_flow.c core/formats/graph/expression.c \
	core/formats/graph/read_operand.c core/formats/graph/sample_rate.c core/formats/graph/write.c \
	core/formats/graph/write_value.c core/formats/graph/writer.h core/formats/graph/prefixes.c \
	core/formats/tensor/convert.c core/formats/tensor/literal.c core/formats/tensor/npy.c \
	core/formats/tensor/read.c core/formats/tensor/safetensors.c core/formats/tensor/tensors.h \
	core/formats/tensor/shards.c \
	core/formats/tree/json.c core/formats/tree/tree.c core/formats/tree/tree.h \
	core/formats/tree/yaml.c core/formats/tree/yaml_source.c core/formats/tree/yaml_source.h \
	core/host/builtins.c core/host/host.h core/host/table.c \
	core/ir/attribute.c core/ir/call.c core/ir/call.h core/ir/constant.c core/ir/constant.h \
	core/ir/copy.c core/ir/graph.c core/ir/graph.h core/ir/module.c core/ir/module.h \
	core/ir/node.c core/ir/node.h core/ir/program.c core/ir/program.h core/ir/prune.c \
	core/ir/literal.c core/ir/salt.h core/ir/sort.c core/ir/uses.c core/ir/verify.c \
	core/kernel/cache.c core/kernel/cache.h core/kernel/cache_key.c \
	core/kernel/call.c core/kernel/call.h core/kernel/debug_graph.c core/kernel/debug_graph.h \
	core/kernel/evaluate.c core/kernel/interpreter.c core/kernel/kernel.c core/kernel/kernel.h \
	core/kernel/map.c core/kernel/map.h core/kernel/session.c core/kernel/session.h \
	core/kernel/share.c core/kernel/share.h \
	core/plugin/loader.c core/plugin/register.c core/plugin/registry.c core/plugin/registry.h \
	core/plugin/schema.c core/plugin/schema.h
