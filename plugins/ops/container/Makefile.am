lib_gengine_ops_la_SOURCES += plugins/ops/container/container.c
