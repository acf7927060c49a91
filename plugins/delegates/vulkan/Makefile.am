plugin_LTLIBRARIES += lib/gengine/vulkan.la
lib_gengine_vulkan_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/delegates -Ilib/spirv
## The Vulkan instance lasts as long as the process, so the plugin that holds it stays loaded.
lib_gengine_vulkan_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
lib_gengine_vulkan_la_LIBADD = $(DL_LIBS) -lm
lib_gengine_vulkan_la_SOURCES = \
	plugins/delegates/vulkan/lower.c plugins/delegates/vulkan/lower.h \
	plugins/delegates/vulkan/plan.c plugins/delegates/vulkan/plan.h \
	plugins/delegates/vulkan/plugin.c plugins/delegates/vulkan/transfer.c \
	plugins/delegates/vulkan/compiler/builder.c plugins/delegates/vulkan/compiler/builder.h \
	plugins/delegates/vulkan/compiler/constant.c plugins/delegates/vulkan/compiler/dispatches.c \
	plugins/delegates/vulkan/compiler/fuse.c plugins/delegates/vulkan/compiler/gather.c \
	plugins/delegates/vulkan/compiler/kernels.h plugins/delegates/vulkan/compiler/map.c \
	plugins/delegates/vulkan/compiler/pool.c plugins/delegates/vulkan/compiler/passes.h \
	plugins/delegates/vulkan/compiler/product.c plugins/delegates/vulkan/compiler/reduce.c \
	plugins/delegates/vulkan/compiler/shaders.c plugins/delegates/vulkan/compiler/store.c \
	plugins/delegates/vulkan/compiler/tiling.c plugins/delegates/vulkan/compiler/tiling.h \
	plugins/delegates/vulkan/compiler/view.c plugins/delegates/vulkan/compiler/view.h \
	plugins/delegates/vulkan/compiler/window.c plugins/delegates/vulkan/ops/attention.c \
	plugins/delegates/vulkan/ops/convolution.c plugins/delegates/vulkan/ops/elementwise.c \
	plugins/delegates/vulkan/ops/indexing.c plugins/delegates/vulkan/ops/movement.c \
	plugins/delegates/vulkan/ops/normalization.c plugins/delegates/vulkan/ops/operands.c \
	plugins/delegates/vulkan/ops/ops.h plugins/delegates/vulkan/ops/matmul.c \
	plugins/delegates/vulkan/ops/reduction.c plugins/delegates/vulkan/ops/resize.c \
	plugins/delegates/vulkan/ops/table.c plugins/delegates/vulkan/runtime/adapter.c \
	plugins/delegates/vulkan/runtime/commands.c plugins/delegates/vulkan/runtime/constants.c \
	plugins/delegates/vulkan/runtime/device.c plugins/delegates/vulkan/runtime/device.h \
	plugins/delegates/vulkan/runtime/executable.c plugins/delegates/vulkan/runtime/lane.c \
	plugins/delegates/vulkan/runtime/library.c plugins/delegates/vulkan/runtime/library.h \
	plugins/delegates/vulkan/runtime/memory.c plugins/delegates/vulkan/runtime/pipeline_cache.c \
	plugins/delegates/vulkan/runtime/pipelines.c plugins/delegates/vulkan/runtime/runtime.h \
	plugins/delegates/vulkan/runtime/selection.c

## Each shader becomes two C initialisers of SPIR-V: one for float32 tensors and one for float16.
vulkan_shaders = gather map matmul reduce window
vulkan_spirv = $(vulkan_shaders:%=lib/spirv/%.inc) $(vulkan_shaders:%=lib/spirv/%_half.inc)
if WITH_COOPERATIVE_MATRICES
lib_gengine_vulkan_la_CPPFLAGS += -DGPU_COOPERATIVE
vulkan_spirv += lib/spirv/cooperative_half.inc
endif
## Unlike EXTRA_DIST, this is distributed even if configure has left the plugin out.
dist_noinst_DATA = plugins/delegates/vulkan/shaders
CLEANFILES += $(vulkan_spirv)

vulkan_glsl = $(srcdir)/plugins/delegates/vulkan/shaders
vulkan_includes = $(wildcard $(vulkan_glsl)/*.glsl $(vulkan_glsl)/*.h)
vulkan_target = vulkan1.1
vulkan_compile = $(MKDIR_P) $(@D) && $(GLSLC) --target-env=$(vulkan_target) -mfmt=c -o $@ $<
lib/spirv/cooperative_half.inc: vulkan_target = vulkan1.3
lib/spirv/%.inc: $(vulkan_glsl)/%.comp $(vulkan_includes)
	$(AM_V_GEN)$(vulkan_compile)
lib/spirv/%_half.inc: $(vulkan_glsl)/%.comp $(vulkan_includes)
	$(AM_V_GEN)$(vulkan_compile) -DHALF
## Order only: after the first build, the compiler's own dependencies say which file includes them.
$(lib_gengine_vulkan_la_OBJECTS): | $(vulkan_spirv)
