plugin_LTLIBRARIES += lib/gengine/image.la
lib_gengine_image_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/image $(IMAGE_CFLAGS)
lib_gengine_image_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_image_la_LIBADD = $(IMAGE_LIBS) -lm
lib_gengine_image_la_SOURCES = plugins/image/image.h plugins/image/picture.h plugins/image/plugin.c

lib_gengine_image_la_SOURCES += \
	plugins/image/draw/canvas.c plugins/image/draw/canvas.h plugins/image/draw/masks.c \
	plugins/image/draw/shapes.c \
	plugins/image/encode/encoder.c plugins/image/encode/encoder.h \
	plugins/image/encode/frame_format.c plugins/image/encode/op.c

lib_gengine_image_la_SOURCES += \
	plugins/image/decode/decoder.c plugins/image/decode/decoder.h plugins/image/decode/exif.c \
	plugins/image/decode/formats.c plugins/image/decode/jpeg.c plugins/image/decode/op.c \
	plugins/image/decode/png.c plugins/image/decode/pnm.c plugins/image/decode/reader.c \
	plugins/image/decode/store.c

lib_gengine_image_la_SOURCES += \
	plugins/image/geometry/resize.c plugins/image/geometry/resize.h \
	plugins/image/geometry/resize_kernels.c plugins/image/geometry/resize_weights.c \
	plugins/image/geometry/size.h plugins/image/geometry/warp.c plugins/image/geometry/warp.h \
	plugins/image/geometry/warp_avx2.c plugins/image/geometry/warp_portable.c \
	plugins/image/geometry/warp_positions.h plugins/image/geometry/warp_results.h \
	plugins/image/geometry/warp_samples.h plugins/image/geometry/warp_types.h \
	plugins/image/geometry/warp_adjacent.h plugins/image/geometry/warp_tiles.h \
	plugins/image/geometry/unroll.h

lib_gengine_image_la_SOURCES += \
	plugins/image/geometry/affine.h plugins/image/geometry/maps.c plugins/image/geometry/project.c

if WITH_BMP
lib_gengine_image_la_SOURCES += plugins/image/decode/bmp.c
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_BMP
endif

if WITH_GIF
lib_gengine_image_la_SOURCES += plugins/image/decode/gif.c
lib_gengine_image_la_LIBADD += -lgif
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_GIF
endif

## libtiff is not linked: see tiff_reader.h.
if WITH_TIFF
lib_gengine_image_la_SOURCES += \
	plugins/image/decode/tiff.c plugins/image/decode/tiff_file.c \
	plugins/image/decode/tiff_reader.h plugins/image/decode/tiff_samples.c
lib_gengine_image_la_CPPFLAGS += $(TIFF_CFLAGS)
lib_gengine_image_la_LIBADD += $(DL_LIBS) -lz
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_TIFF
endif

if WITH_WEBP
lib_gengine_image_la_SOURCES += plugins/image/decode/webp.c
lib_gengine_image_la_CPPFLAGS += $(WEBP_CFLAGS)
lib_gengine_image_la_LIBADD += $(WEBP_LIBS)
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_WEBP
endif

if WITH_JPEG2000
lib_gengine_image_la_SOURCES += plugins/image/decode/jpeg2000.c
lib_gengine_image_la_CPPFLAGS += $(JPEG2000_CFLAGS)
lib_gengine_image_la_LIBADD += $(JPEG2000_LIBS)
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_JPEG2000
endif
