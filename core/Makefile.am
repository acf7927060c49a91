noinst_LTLIBRARIES += lib/libcore.la
lib_libcore_la_CPPFLAGS = $(LIBRARY_CPPFLAGS) -I$(srcdir)/core $(YAML_CFLAGS) \
	-DGE_PLUGIN_DIR='"$(plugindir)"'
lib_libcore_la_LIBADD = $(YAML_LIBS) $(DL_LIBS) -lm
lib_libcore_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libcore_la_SOURCES = \
	core/arena.c core/attribute.c core/bounds.h core/builtins.c \
	core/compiler/calls.c core/compiler/compiler.h core/compiler/contract.c \
	core/compiler/copy.c core/compiler/delegation.c core/compiler/dispatch.c \
	core/compiler/edit.c core/compiler/fold.c core/compiler/infer.c core/compiler/inline.c \
	core/compiler/instance.c core/compiler/instance.h core/compiler/kernels.c \
	core/compiler/merge.c core/compiler/order.c core/compiler/partition.c \
	core/compiler/partition.h core/compiler/program.c core/compiler/quantization.c \
	core/compiler/recursion.c \
	core/compiler/request.c core/compiler/specialize.c core/compiler/sweep.c \
	core/compiler/while.c \
	core/constant.c core/delegate.h core/error.c core/error.h core/evaluate.c \
	core/formats/access.c core/formats/file.c core/formats/file.h core/formats/fit.c \
	core/formats/json.c core/formats/literal.c \
	core/formats/names.c core/formats/names.h core/formats/npy.c core/formats/number.c \
	core/formats/number.h core/formats/output.c core/formats/read.c \
	core/formats/read_graph.c core/formats/read_node.c core/formats/read_value.c \
	core/formats/reader.h core/formats/safetensors.c core/formats/tensor_file.c \
	core/formats/tensors.h core/formats/tree.c core/formats/tree.h core/formats/tree_parse.c \
	core/formats/sample_rate.c core/formats/write.c core/formats/yaml_source.c \
	core/formats/yaml_source.h \
	core/graph.c core/graph.h core/heap.c core/heap.h core/host.c core/host.h \
	core/host_call.c core/kernel.c core/kernel.h core/links.c core/loader.c core/map.c \
	core/map.h core/module.c core/node.c core/offer.c core/outline.c core/outline.h \
	core/program.h core/prune.c core/read.h \
	core/region.c core/registry.c core/registry.h core/schema.c core/schema.h core/sort.c \
	core/tensor.c core/tensor.h core/verify.c
