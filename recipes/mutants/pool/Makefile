CXXFLAGS += -std=c++17 -I/opt/homebrew/include

build/tests: build/main.o build/tests.o build/pool.o
	$(CXX) $^ -o $@

build/%.o: %.cpp pool.h
	@mkdir -p build
	$(CXX) $(CXXFLAGS) -c $< -o $@
