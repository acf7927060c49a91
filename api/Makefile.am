lib_LTLIBRARIES = lib/libgengine.la
lib_libgengine_la_SOURCES =
lib_libgengine_la_LIBADD = lib/libapi.la lib/libexecutor.la lib/libcore.la
lib_libgengine_la_LDFLAGS = -version-info 1:0:0 -no-undefined $(PACKING_LDFLAGS) $(LIBRARY_CFLAGS)

noinst_LTLIBRARIES += lib/libapi.la
lib_libapi_la_CPPFLAGS = $(LIBGENGINE_CPPFLAGS) -I$(srcdir)/core -I$(srcdir)/executor \
	-I$(srcdir)/api -DGE_VERSION='"$(PACKAGE_VERSION)"'
lib_libapi_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libapi_la_SOURCES = \
	api/builder.c api/engine.c api/inputs.c api/model.c api/objects.h api/op_counts.c \
	api/op_counts.h api/session.c api/session.h api/stream.c api/tensor_file.c \
	api/lines.c api/sink.c api/source.c api/source.h \
	api/report/model_dot.c api/report/model_json.c api/report/model_text.c \
	api/report/plugins.c api/report/printer.c api/report/report.h api/report/summary.c

## Its time at loading goes to libyaml, to memory and to the plugins.
cold_objects += api/report/%.lo api/%-builder.lo api/%-engine.lo api/%-model.lo api/%-op_counts.lo \
	api/%-tensor_file.lo core/base/%-error.lo core/compiler/%.lo core/formats/file/%.lo \
	core/formats/graph/%.lo core/formats/tensor/%-literal.lo core/formats/tensor/%-npy.lo \
	core/formats/tensor/%-read.lo core/formats/tensor/%-safetensors.lo core/formats/tree/%.lo \
	core/formats/tensor/%-shards.lo \
	core/ir/%.lo core/kernel/%-debug_graph.lo core/kernel/%-interpreter.lo core/plugin/%.lo \
	executor/plan/%-explain.lo executor/pool/%-cgroup.lo executor/pool/%-sysfs.lo \
	executor/pool/%-topology.lo
