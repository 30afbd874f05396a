# Builds the PopART custom ops and their codelets. First run `source /path/to/poplar_sdk/enable`,
# which puts the SDK on the paths. `snnkit ipu build` runs this in a cache folder.

BUILD ?= build
SOURCES := spike.cpp operation.cpp tiles.cpp sequence.cpp sparse.cpp revision.cpp
HEADERS := $(sort $(wildcard *.h)) ../kinds.h
CXXFLAGS ?= -O3
REQUIRED := -std=c++14 -fPIC -DONNX_NAMESPACE=onnx

.PHONY: all clean
all: $(BUILD)/libsnnkit_ipu.so $(BUILD)/codelets.gp

$(BUILD)/libsnnkit_ipu.so: $(SOURCES:%.cpp=$(BUILD)/%.o)
	$(CXX) -shared $(LDFLAGS) $^ -o $@ -lpopart -lpoplar -lpopops -lpoputil -ldl

$(BUILD)/%.o: %.cpp $(HEADERS)
	@mkdir -p $(BUILD)
	$(CXX) $(REQUIRED) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# For the simulator and for Mk2 IPUs. The library looks for this file beside itself.
$(BUILD)/codelets.gp: codelets.cpp ../kinds.h
	@mkdir -p $(BUILD)
	popc -O3 -target cpu,ipu2 $< -o $@

$(BUILD)/revision.o: $(SOURCES) codelets.cpp
$(BUILD)/revision.o: REQUIRED += -DSNNKIT_REVISION=$(firstword $(shell cat $(SOURCES) codelets.cpp $(HEADERS) | cksum))u

clean:
	rm -rf $(BUILD)
