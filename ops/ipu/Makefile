# Builds the PopART custom ops. First run `source /path/to/poplar_sdk/enable`, which puts the SDK's
# headers and libraries on the compiler's paths. `snnkit ipu build` runs this in a cache folder.

BUILD ?= build
SOURCES := spike.cpp sequence.cpp sequence_forward.cpp sequence_backward.cpp revision.cpp
HEADERS := $(sort $(wildcard *.h)) ../kinds.h
CXXFLAGS ?= -O3
REQUIRED := -std=c++14 -fPIC -DONNX_NAMESPACE=onnx

$(BUILD)/libsnnkit_ipu.so: $(SOURCES:%.cpp=$(BUILD)/%.o)
	$(CXX) -shared $(LDFLAGS) $^ -o $@ -lpopart -lpoplar -lpopops -lpoputil

$(BUILD)/%.o: %.cpp $(HEADERS)
	@mkdir -p $(BUILD)
	$(CXX) $(REQUIRED) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

$(BUILD)/revision.o: $(SOURCES)
$(BUILD)/revision.o: REQUIRED += -DSNNKIT_REVISION=$(firstword $(shell cat $(SOURCES) $(HEADERS) | cksum))u

.PHONY: clean
clean:
	rm -rf $(BUILD)
