lib_gengine_ops_la_SOURCES += \
	plugins/ops/container/container.c plugins/ops/container/container.h \
	plugins/ops/container/known_items.c plugins/ops/container/parts.c
