plugin_LTLIBRARIES += lib/gengine/onnx.la
lib_gengine_onnx_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/onnx
lib_gengine_onnx_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_onnx_la_LIBADD = -lm
lib_gengine_onnx_la_SOURCES = \
	plugins/onnx/attribute.c plugins/onnx/container.c plugins/onnx/control_flow.c \
	plugins/onnx/flex_attention.c \
	plugins/onnx/function.c plugins/onnx/graph.c plugins/onnx/import.h plugins/onnx/initializer.c \
	plugins/onnx/plugin.c plugins/onnx/port.c plugins/onnx/protobuf.c plugins/onnx/protobuf.h \
	plugins/onnx/scan.c plugins/onnx/schema.h plugins/onnx/scope.c plugins/onnx/tensor.c
cold_objects += plugins/onnx/%.lo
