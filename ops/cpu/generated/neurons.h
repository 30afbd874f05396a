// Written by ops/generate.py. Do not edit it: run `make generate`.

// Passes its input on
struct Step_7b7233a56dbac4b {
  static constexpr int FIELDS = 1, OUTPUT = 0;
  static constexpr int SETTINGS = 0, NUMBERS = 0;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {0};
  static constexpr bool GETS_GRADIENT[] = {0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    after[0] = v0;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = grad_output[0];
    of_x = v0;
    of_before[0] = V{};
  }
};

// ALIF
struct Step_189ab957427347b {
  static constexpr int FIELDS = 4, OUTPUT = 3;
  static constexpr int SETTINGS = 4, NUMBERS = 4;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = before[3];
    const auto v5 = setting[0];
    const auto v6 = v2 * v5;
    const auto v7 = v6 + v4;
    const auto v8 = setting[1];
    const auto v9 = v1 * v8;
    const auto v10 = v9 + v0;
    const auto v11 = setting[2];
    const auto v12 = v4 * v11;
    const auto v13 = v10 - v12;
    const auto v14 = math::constant<V>(1.0);
    const auto v15 = v3 - v14;
    const auto v16 = math::constant<V>(0.0);
    const auto v17 = v16 >= v15;
    const auto v18 = choose(v17, v16, v15);
    const auto v19 = number[0];
    const auto v20 = v4 * v19;
    const auto v21 = v18 > v20;
    const auto v22 = v20 > v18;
    const auto v23 = math::constant<V>(0.5);
    const auto v24 = v18 * v23;
    const auto v25 = v20 * v23;
    const auto v26 = v24 + v25;
    const auto v27 = choose(v22, v20, v26);
    const auto v28 = choose(v21, v18, v27);
    const auto v29 = setting[3];
    const auto v30 = v7 * v29;
    const auto v31 = v30 + v11;
    const auto v32 = v13 > v31;
    const auto v33 = choose(v32, v14, v16);
    const auto v34 = v28 == v16;
    const auto v35 = choose(v34, v14, v16);
    const auto v36 = v33 * v35;
    after[0] = v13;
    after[1] = v7;
    after[2] = v28;
    after[3] = v36;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = before[3];
    const auto v4 = setting[0];
    const auto v5 = after[1];
    const auto v6 = setting[1];
    const auto v7 = setting[2];
    const auto v8 = after[0];
    const auto v9 = math::constant<V>(1.0);
    const auto v10 = v2 - v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = v11 >= v10;
    const auto v13 = choose(v12, v11, v10);
    const auto v14 = number[0];
    const auto v15 = v3 * v14;
    const auto v16 = v13 > v15;
    const auto v17 = v15 > v13;
    const auto v18 = math::constant<V>(0.5);
    const auto v19 = v13 * v18;
    const auto v20 = v15 * v18;
    const auto v21 = v19 + v20;
    const auto v22 = choose(v17, v15, v21);
    const auto v23 = choose(v16, v13, v22);
    const auto v24 = setting[3];
    const auto v25 = v5 * v24;
    const auto v26 = v25 + v7;
    const auto v27 = v8 - v26;
    const auto v28 = number[1];
    const auto v29 = number[2];
    const auto v30 = number[3];
    const auto v31 = surrogate_slope(v27, v28, v29, v30);
    const auto v32 = v23 == v11;
    const auto v33 = choose(v32, v9, v11);
    const auto v34 = grad_output[0];
    const auto v35 = grad_output[1];
    const auto v36 = grad_output[3];
    const auto v37 = v36 * v33;
    const auto v38 = v37 * v31;
    const auto v39 = -v38;
    const auto v40 = v34 + v38;
    const auto v41 = v39 * v24;
    const auto v42 = v39 * v5;
    const auto v43 = v35 + v41;
    const auto v44 = -v40;
    const auto v45 = v44 * v3;
    const auto v46 = v39 + v45;
    const auto v47 = v40 * v6;
    const auto v48 = v40 * v0;
    const auto v49 = v43 * v4;
    const auto v50 = v43 * v1;
    of_x = v40;
    of_before[0] = v47;
    of_before[1] = v49;
    of_before[2] = V{};
    of_before[3] = v43;
    of_setting[0] = v50;
    of_setting[1] = v48;
    of_setting[2] = v46;
    of_setting[3] = v42;
  }
};

// ALIF, self-recurrent
struct Step_6485db161111f2f {
  static constexpr int FIELDS = 4, OUTPUT = 3;
  static constexpr int SETTINGS = 5, NUMBERS = 4;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = before[3];
    const auto v5 = setting[0];
    const auto v6 = v2 * v5;
    const auto v7 = v6 + v4;
    const auto v8 = setting[1];
    const auto v9 = v1 * v8;
    const auto v10 = setting[2];
    const auto v11 = v4 * v10;
    const auto v12 = v0 + v11;
    const auto v13 = v9 + v12;
    const auto v14 = setting[3];
    const auto v15 = v4 * v14;
    const auto v16 = v13 - v15;
    const auto v17 = math::constant<V>(1.0);
    const auto v18 = v3 - v17;
    const auto v19 = math::constant<V>(0.0);
    const auto v20 = v19 >= v18;
    const auto v21 = choose(v20, v19, v18);
    const auto v22 = number[0];
    const auto v23 = v4 * v22;
    const auto v24 = v21 > v23;
    const auto v25 = v23 > v21;
    const auto v26 = math::constant<V>(0.5);
    const auto v27 = v21 * v26;
    const auto v28 = v23 * v26;
    const auto v29 = v27 + v28;
    const auto v30 = choose(v25, v23, v29);
    const auto v31 = choose(v24, v21, v30);
    const auto v32 = setting[4];
    const auto v33 = v7 * v32;
    const auto v34 = v33 + v14;
    const auto v35 = v16 > v34;
    const auto v36 = choose(v35, v17, v19);
    const auto v37 = v31 == v19;
    const auto v38 = choose(v37, v17, v19);
    const auto v39 = v36 * v38;
    after[0] = v16;
    after[1] = v7;
    after[2] = v31;
    after[3] = v39;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = before[3];
    const auto v4 = setting[0];
    const auto v5 = after[1];
    const auto v6 = setting[1];
    const auto v7 = setting[2];
    const auto v8 = setting[3];
    const auto v9 = after[0];
    const auto v10 = math::constant<V>(1.0);
    const auto v11 = v2 - v10;
    const auto v12 = math::constant<V>(0.0);
    const auto v13 = v12 >= v11;
    const auto v14 = choose(v13, v12, v11);
    const auto v15 = number[0];
    const auto v16 = v3 * v15;
    const auto v17 = v14 > v16;
    const auto v18 = v16 > v14;
    const auto v19 = math::constant<V>(0.5);
    const auto v20 = v14 * v19;
    const auto v21 = v16 * v19;
    const auto v22 = v20 + v21;
    const auto v23 = choose(v18, v16, v22);
    const auto v24 = choose(v17, v14, v23);
    const auto v25 = setting[4];
    const auto v26 = v5 * v25;
    const auto v27 = v26 + v8;
    const auto v28 = v9 - v27;
    const auto v29 = number[1];
    const auto v30 = number[2];
    const auto v31 = number[3];
    const auto v32 = surrogate_slope(v28, v29, v30, v31);
    const auto v33 = v24 == v12;
    const auto v34 = choose(v33, v10, v12);
    const auto v35 = grad_output[0];
    const auto v36 = grad_output[1];
    const auto v37 = grad_output[3];
    const auto v38 = v37 * v34;
    const auto v39 = v38 * v32;
    const auto v40 = -v39;
    const auto v41 = v35 + v39;
    const auto v42 = v40 * v25;
    const auto v43 = v40 * v5;
    const auto v44 = v36 + v42;
    const auto v45 = -v41;
    const auto v46 = v45 * v3;
    const auto v47 = v40 + v46;
    const auto v48 = v41 * v7;
    const auto v49 = v41 * v3;
    const auto v50 = v41 * v6;
    const auto v51 = v41 * v0;
    const auto v52 = v48 + v44;
    const auto v53 = v44 * v4;
    const auto v54 = v44 * v1;
    of_x = v41;
    of_before[0] = v50;
    of_before[1] = v53;
    of_before[2] = V{};
    of_before[3] = v52;
    of_setting[0] = v54;
    of_setting[1] = v51;
    of_setting[2] = v49;
    of_setting[3] = v47;
    of_setting[4] = v43;
  }
};

// AdLIF
struct Step_263f0a2f19162c6 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 8, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v0 * v4;
    const auto v6 = v5 - v2;
    const auto v7 = math::constant<V>(1.0);
    const auto v8 = v7 - v3;
    const auto v9 = v1 * v8;
    const auto v10 = setting[1];
    const auto v11 = v9 * v10;
    const auto v12 = setting[2];
    const auto v13 = v6 * v12;
    const auto v14 = v11 + v13;
    const auto v15 = setting[3];
    const auto v16 = v14 > v15;
    const auto v17 = math::constant<V>(0.0);
    const auto v18 = choose(v16, v7, v17);
    const auto v19 = v7 - v18;
    const auto v20 = v14 * v19;
    const auto v21 = setting[4];
    const auto v22 = v20 * v21;
    const auto v23 = setting[5];
    const auto v24 = v18 * v23;
    const auto v25 = v22 + v24;
    const auto v26 = setting[6];
    const auto v27 = v2 * v26;
    const auto v28 = setting[7];
    const auto v29 = v25 * v28;
    const auto v30 = v27 + v29;
    after[0] = v14;
    after[1] = v30;
    after[2] = v18;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v0 * v4;
    const auto v6 = v5 - v2;
    const auto v7 = math::constant<V>(1.0);
    const auto v8 = v7 - v3;
    const auto v9 = v1 * v8;
    const auto v10 = setting[1];
    const auto v11 = setting[2];
    const auto v12 = after[0];
    const auto v13 = setting[3];
    const auto v14 = v12 - v13;
    const auto v15 = number[0];
    const auto v16 = number[1];
    const auto v17 = number[2];
    const auto v18 = surrogate_slope(v14, v15, v16, v17);
    const auto v19 = after[2];
    const auto v20 = v7 - v19;
    const auto v21 = v12 * v20;
    const auto v22 = setting[4];
    const auto v23 = v21 * v22;
    const auto v24 = setting[5];
    const auto v25 = v19 * v24;
    const auto v26 = v23 + v25;
    const auto v27 = setting[6];
    const auto v28 = setting[7];
    const auto v29 = grad_output[0];
    const auto v30 = grad_output[1];
    const auto v31 = grad_output[2];
    const auto v32 = v30 * v28;
    const auto v33 = v30 * v26;
    const auto v34 = v30 * v27;
    const auto v35 = v30 * v2;
    const auto v36 = v32 * v24;
    const auto v37 = v32 * v19;
    const auto v38 = v31 + v36;
    const auto v39 = v32 * v22;
    const auto v40 = v32 * v21;
    const auto v41 = v39 * v20;
    const auto v42 = v29 + v41;
    const auto v43 = v38 * v18;
    const auto v44 = -v43;
    const auto v45 = v42 + v43;
    const auto v46 = v45 * v11;
    const auto v47 = v45 * v6;
    const auto v48 = v45 * v10;
    const auto v49 = v45 * v9;
    const auto v50 = v48 * v8;
    const auto v51 = -v46;
    const auto v52 = v34 + v51;
    const auto v53 = v46 * v4;
    const auto v54 = v46 * v0;
    of_x = v53;
    of_before[0] = v50;
    of_before[1] = v52;
    of_before[2] = V{};
    of_setting[0] = v54;
    of_setting[1] = v49;
    of_setting[2] = v47;
    of_setting[3] = v44;
    of_setting[4] = v40;
    of_setting[5] = v37;
    of_setting[6] = v35;
    of_setting[7] = v33;
  }
};

// AdLIF, self-recurrent
struct Step_336267bfc347070 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 9, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v3 * v4;
    const auto v6 = v0 + v5;
    const auto v7 = setting[1];
    const auto v8 = v6 * v7;
    const auto v9 = v8 - v2;
    const auto v10 = math::constant<V>(1.0);
    const auto v11 = v10 - v3;
    const auto v12 = v1 * v11;
    const auto v13 = setting[2];
    const auto v14 = v12 * v13;
    const auto v15 = setting[3];
    const auto v16 = v9 * v15;
    const auto v17 = v14 + v16;
    const auto v18 = setting[4];
    const auto v19 = v17 > v18;
    const auto v20 = math::constant<V>(0.0);
    const auto v21 = choose(v19, v10, v20);
    const auto v22 = v10 - v21;
    const auto v23 = v17 * v22;
    const auto v24 = setting[5];
    const auto v25 = v23 * v24;
    const auto v26 = setting[6];
    const auto v27 = v21 * v26;
    const auto v28 = v25 + v27;
    const auto v29 = setting[7];
    const auto v30 = v2 * v29;
    const auto v31 = setting[8];
    const auto v32 = v28 * v31;
    const auto v33 = v30 + v32;
    after[0] = v17;
    after[1] = v33;
    after[2] = v21;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v3 * v4;
    const auto v6 = v0 + v5;
    const auto v7 = setting[1];
    const auto v8 = v6 * v7;
    const auto v9 = v8 - v2;
    const auto v10 = math::constant<V>(1.0);
    const auto v11 = v10 - v3;
    const auto v12 = v1 * v11;
    const auto v13 = setting[2];
    const auto v14 = setting[3];
    const auto v15 = after[0];
    const auto v16 = setting[4];
    const auto v17 = v15 - v16;
    const auto v18 = number[0];
    const auto v19 = number[1];
    const auto v20 = number[2];
    const auto v21 = surrogate_slope(v17, v18, v19, v20);
    const auto v22 = after[2];
    const auto v23 = v10 - v22;
    const auto v24 = v15 * v23;
    const auto v25 = setting[5];
    const auto v26 = v24 * v25;
    const auto v27 = setting[6];
    const auto v28 = v22 * v27;
    const auto v29 = v26 + v28;
    const auto v30 = setting[7];
    const auto v31 = setting[8];
    const auto v32 = grad_output[0];
    const auto v33 = grad_output[1];
    const auto v34 = grad_output[2];
    const auto v35 = v33 * v31;
    const auto v36 = v33 * v29;
    const auto v37 = v33 * v30;
    const auto v38 = v33 * v2;
    const auto v39 = v35 * v27;
    const auto v40 = v35 * v22;
    const auto v41 = v34 + v39;
    const auto v42 = v35 * v25;
    const auto v43 = v35 * v24;
    const auto v44 = v42 * v23;
    const auto v45 = v32 + v44;
    const auto v46 = v41 * v21;
    const auto v47 = -v46;
    const auto v48 = v45 + v46;
    const auto v49 = v48 * v14;
    const auto v50 = v48 * v9;
    const auto v51 = v48 * v13;
    const auto v52 = v48 * v12;
    const auto v53 = v51 * v11;
    const auto v54 = -v49;
    const auto v55 = v37 + v54;
    const auto v56 = v49 * v7;
    const auto v57 = v49 * v6;
    const auto v58 = v56 * v4;
    const auto v59 = v56 * v3;
    of_x = v56;
    of_before[0] = v53;
    of_before[1] = v55;
    of_before[2] = v58;
    of_setting[0] = v59;
    of_setting[1] = v57;
    of_setting[2] = v52;
    of_setting[3] = v50;
    of_setting[4] = v47;
    of_setting[5] = v43;
    of_setting[6] = v40;
    of_setting[7] = v38;
    of_setting[8] = v36;
  }
};

// CubaLIF, reset subtract
struct Step_24e408500de5cdc {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = v5 + v0;
    const auto v7 = setting[1];
    const auto v8 = v1 * v7;
    const auto v9 = v8 + v6;
    const auto v10 = setting[2];
    const auto v11 = v3 * v10;
    const auto v12 = v9 - v11;
    const auto v13 = v12 > v10;
    const auto v14 = math::constant<V>(1.0);
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = choose(v13, v14, v15);
    after[0] = v12;
    after[1] = v6;
    after[2] = v16;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = after[0];
    const auto v7 = v6 - v5;
    const auto v8 = number[0];
    const auto v9 = number[1];
    const auto v10 = number[2];
    const auto v11 = surrogate_slope(v7, v8, v9, v10);
    const auto v12 = grad_output[0];
    const auto v13 = grad_output[1];
    const auto v14 = grad_output[2];
    const auto v15 = v14 * v11;
    const auto v16 = -v15;
    const auto v17 = v12 + v15;
    const auto v18 = -v17;
    const auto v19 = v18 * v2;
    const auto v20 = v16 + v19;
    const auto v21 = v13 + v17;
    const auto v22 = v17 * v4;
    const auto v23 = v17 * v0;
    const auto v24 = v21 * v3;
    const auto v25 = v21 * v1;
    of_x = v21;
    of_before[0] = v22;
    of_before[1] = v24;
    of_before[2] = V{};
    of_setting[0] = v25;
    of_setting[1] = v23;
    of_setting[2] = v20;
  }
};

// CubaLIF, self-recurrent, reset subtract
struct Step_15964db96888c7e {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = setting[1];
    const auto v7 = v3 * v6;
    const auto v8 = v0 + v7;
    const auto v9 = v5 + v8;
    const auto v10 = setting[2];
    const auto v11 = v1 * v10;
    const auto v12 = v11 + v9;
    const auto v13 = setting[3];
    const auto v14 = v3 * v13;
    const auto v15 = v12 - v14;
    const auto v16 = v15 > v13;
    const auto v17 = math::constant<V>(1.0);
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = choose(v16, v17, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v19;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = setting[3];
    const auto v7 = after[0];
    const auto v8 = v7 - v6;
    const auto v9 = number[0];
    const auto v10 = number[1];
    const auto v11 = number[2];
    const auto v12 = surrogate_slope(v8, v9, v10, v11);
    const auto v13 = grad_output[0];
    const auto v14 = grad_output[1];
    const auto v15 = grad_output[2];
    const auto v16 = v15 * v12;
    const auto v17 = -v16;
    const auto v18 = v13 + v16;
    const auto v19 = -v18;
    const auto v20 = v19 * v2;
    const auto v21 = v17 + v20;
    const auto v22 = v14 + v18;
    const auto v23 = v18 * v5;
    const auto v24 = v18 * v0;
    const auto v25 = v22 * v4;
    const auto v26 = v22 * v2;
    const auto v27 = v22 * v3;
    const auto v28 = v22 * v1;
    of_x = v22;
    of_before[0] = v23;
    of_before[1] = v27;
    of_before[2] = v25;
    of_setting[0] = v28;
    of_setting[1] = v26;
    of_setting[2] = v24;
    of_setting[3] = v21;
  }
};

// CubaLIF, reset subtract, not detached
struct Step_d878fc49632e5c1 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = v5 + v0;
    const auto v7 = setting[1];
    const auto v8 = v1 * v7;
    const auto v9 = v8 + v6;
    const auto v10 = setting[2];
    const auto v11 = v3 * v10;
    const auto v12 = v9 - v11;
    const auto v13 = v12 > v10;
    const auto v14 = math::constant<V>(1.0);
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = choose(v13, v14, v15);
    after[0] = v12;
    after[1] = v6;
    after[2] = v16;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = after[0];
    const auto v7 = v6 - v5;
    const auto v8 = number[0];
    const auto v9 = number[1];
    const auto v10 = number[2];
    const auto v11 = surrogate_slope(v7, v8, v9, v10);
    const auto v12 = grad_output[0];
    const auto v13 = grad_output[1];
    const auto v14 = grad_output[2];
    const auto v15 = v14 * v11;
    const auto v16 = -v15;
    const auto v17 = v12 + v15;
    const auto v18 = -v17;
    const auto v19 = v18 * v5;
    const auto v20 = v18 * v2;
    const auto v21 = v16 + v20;
    const auto v22 = v13 + v17;
    const auto v23 = v17 * v4;
    const auto v24 = v17 * v0;
    const auto v25 = v22 * v3;
    const auto v26 = v22 * v1;
    of_x = v22;
    of_before[0] = v23;
    of_before[1] = v25;
    of_before[2] = v19;
    of_setting[0] = v26;
    of_setting[1] = v24;
    of_setting[2] = v21;
  }
};

// CubaLIF, self-recurrent, reset subtract, not detached
struct Step_aa50c2a9797c322 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = setting[1];
    const auto v7 = v3 * v6;
    const auto v8 = v0 + v7;
    const auto v9 = v5 + v8;
    const auto v10 = setting[2];
    const auto v11 = v1 * v10;
    const auto v12 = v11 + v9;
    const auto v13 = setting[3];
    const auto v14 = v3 * v13;
    const auto v15 = v12 - v14;
    const auto v16 = v15 > v13;
    const auto v17 = math::constant<V>(1.0);
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = choose(v16, v17, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v19;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = setting[3];
    const auto v7 = after[0];
    const auto v8 = v7 - v6;
    const auto v9 = number[0];
    const auto v10 = number[1];
    const auto v11 = number[2];
    const auto v12 = surrogate_slope(v8, v9, v10, v11);
    const auto v13 = grad_output[0];
    const auto v14 = grad_output[1];
    const auto v15 = grad_output[2];
    const auto v16 = v15 * v12;
    const auto v17 = -v16;
    const auto v18 = v13 + v16;
    const auto v19 = -v18;
    const auto v20 = v19 * v6;
    const auto v21 = v19 * v2;
    const auto v22 = v17 + v21;
    const auto v23 = v14 + v18;
    const auto v24 = v18 * v5;
    const auto v25 = v18 * v0;
    const auto v26 = v23 * v4;
    const auto v27 = v23 * v2;
    const auto v28 = v20 + v26;
    const auto v29 = v23 * v3;
    const auto v30 = v23 * v1;
    of_x = v23;
    of_before[0] = v24;
    of_before[1] = v29;
    of_before[2] = v28;
    of_setting[0] = v30;
    of_setting[1] = v27;
    of_setting[2] = v25;
    of_setting[3] = v22;
  }
};

// CubaLIF, reset zero
struct Step_a1f62e20a19ccef {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = v5 + v0;
    const auto v7 = setting[1];
    const auto v8 = v1 * v7;
    const auto v9 = math::constant<V>(1.0);
    const auto v10 = v9 - v3;
    const auto v11 = v8 * v10;
    const auto v12 = v11 + v6;
    const auto v13 = setting[2];
    const auto v14 = v12 > v13;
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = choose(v14, v9, v15);
    after[0] = v12;
    after[1] = v6;
    after[2] = v16;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = math::constant<V>(1.0);
    const auto v6 = v5 - v2;
    const auto v7 = after[0];
    const auto v8 = setting[2];
    const auto v9 = v7 - v8;
    const auto v10 = number[0];
    const auto v11 = number[1];
    const auto v12 = number[2];
    const auto v13 = surrogate_slope(v9, v10, v11, v12);
    const auto v14 = grad_output[0];
    const auto v15 = grad_output[1];
    const auto v16 = grad_output[2];
    const auto v17 = v16 * v13;
    const auto v18 = -v17;
    const auto v19 = v14 + v17;
    const auto v20 = v15 + v19;
    const auto v21 = v19 * v6;
    const auto v22 = v21 * v4;
    const auto v23 = v21 * v0;
    const auto v24 = v20 * v3;
    const auto v25 = v20 * v1;
    of_x = v20;
    of_before[0] = v22;
    of_before[1] = v24;
    of_before[2] = V{};
    of_setting[0] = v25;
    of_setting[1] = v23;
    of_setting[2] = v18;
  }
};

// CubaLIF, self-recurrent, reset zero
struct Step_e8b4113b9723dc2 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = setting[1];
    const auto v7 = v3 * v6;
    const auto v8 = v0 + v7;
    const auto v9 = v5 + v8;
    const auto v10 = setting[2];
    const auto v11 = v1 * v10;
    const auto v12 = math::constant<V>(1.0);
    const auto v13 = v12 - v3;
    const auto v14 = v11 * v13;
    const auto v15 = v14 + v9;
    const auto v16 = setting[3];
    const auto v17 = v15 > v16;
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = choose(v17, v12, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v19;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = math::constant<V>(1.0);
    const auto v7 = v6 - v2;
    const auto v8 = after[0];
    const auto v9 = setting[3];
    const auto v10 = v8 - v9;
    const auto v11 = number[0];
    const auto v12 = number[1];
    const auto v13 = number[2];
    const auto v14 = surrogate_slope(v10, v11, v12, v13);
    const auto v15 = grad_output[0];
    const auto v16 = grad_output[1];
    const auto v17 = grad_output[2];
    const auto v18 = v17 * v14;
    const auto v19 = -v18;
    const auto v20 = v15 + v18;
    const auto v21 = v16 + v20;
    const auto v22 = v20 * v7;
    const auto v23 = v22 * v5;
    const auto v24 = v22 * v0;
    const auto v25 = v21 * v4;
    const auto v26 = v21 * v2;
    const auto v27 = v21 * v3;
    const auto v28 = v21 * v1;
    of_x = v21;
    of_before[0] = v23;
    of_before[1] = v27;
    of_before[2] = v25;
    of_setting[0] = v28;
    of_setting[1] = v26;
    of_setting[2] = v24;
    of_setting[3] = v19;
  }
};

// CubaLIF, reset zero, not detached
struct Step_f1868e14393a483 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = v5 + v0;
    const auto v7 = setting[1];
    const auto v8 = v1 * v7;
    const auto v9 = math::constant<V>(1.0);
    const auto v10 = v9 - v3;
    const auto v11 = v8 * v10;
    const auto v12 = v11 + v6;
    const auto v13 = setting[2];
    const auto v14 = v12 > v13;
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = choose(v14, v9, v15);
    after[0] = v12;
    after[1] = v6;
    after[2] = v16;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = v0 * v4;
    const auto v6 = math::constant<V>(1.0);
    const auto v7 = v6 - v2;
    const auto v8 = after[0];
    const auto v9 = setting[2];
    const auto v10 = v8 - v9;
    const auto v11 = number[0];
    const auto v12 = number[1];
    const auto v13 = number[2];
    const auto v14 = surrogate_slope(v10, v11, v12, v13);
    const auto v15 = grad_output[0];
    const auto v16 = grad_output[1];
    const auto v17 = grad_output[2];
    const auto v18 = v17 * v14;
    const auto v19 = -v18;
    const auto v20 = v15 + v18;
    const auto v21 = v16 + v20;
    const auto v22 = v20 * v7;
    const auto v23 = v20 * v5;
    const auto v24 = -v23;
    const auto v25 = v22 * v4;
    const auto v26 = v22 * v0;
    const auto v27 = v21 * v3;
    const auto v28 = v21 * v1;
    of_x = v21;
    of_before[0] = v25;
    of_before[1] = v27;
    of_before[2] = v24;
    of_setting[0] = v28;
    of_setting[1] = v26;
    of_setting[2] = v19;
  }
};

// CubaLIF, self-recurrent, reset zero, not detached
struct Step_0adc2e6ac7bc06f {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = setting[1];
    const auto v7 = v3 * v6;
    const auto v8 = v0 + v7;
    const auto v9 = v5 + v8;
    const auto v10 = setting[2];
    const auto v11 = v1 * v10;
    const auto v12 = math::constant<V>(1.0);
    const auto v13 = v12 - v3;
    const auto v14 = v11 * v13;
    const auto v15 = v14 + v9;
    const auto v16 = setting[3];
    const auto v17 = v15 > v16;
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = choose(v17, v12, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v19;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = v0 * v5;
    const auto v7 = math::constant<V>(1.0);
    const auto v8 = v7 - v2;
    const auto v9 = after[0];
    const auto v10 = setting[3];
    const auto v11 = v9 - v10;
    const auto v12 = number[0];
    const auto v13 = number[1];
    const auto v14 = number[2];
    const auto v15 = surrogate_slope(v11, v12, v13, v14);
    const auto v16 = grad_output[0];
    const auto v17 = grad_output[1];
    const auto v18 = grad_output[2];
    const auto v19 = v18 * v15;
    const auto v20 = -v19;
    const auto v21 = v16 + v19;
    const auto v22 = v17 + v21;
    const auto v23 = v21 * v8;
    const auto v24 = v21 * v6;
    const auto v25 = -v24;
    const auto v26 = v23 * v5;
    const auto v27 = v23 * v0;
    const auto v28 = v22 * v4;
    const auto v29 = v22 * v2;
    const auto v30 = v25 + v28;
    const auto v31 = v22 * v3;
    const auto v32 = v22 * v1;
    of_x = v22;
    of_before[0] = v26;
    of_before[1] = v31;
    of_before[2] = v30;
    of_setting[0] = v32;
    of_setting[1] = v29;
    of_setting[2] = v27;
    of_setting[3] = v20;
  }
};

// CubaLIF
struct Step_e74ffe40704d5f0 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 0};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v4 + v0;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = v7 + v5;
    const auto v9 = setting[2];
    const auto v10 = v8 > v9;
    const auto v11 = math::constant<V>(1.0);
    const auto v12 = math::constant<V>(0.0);
    const auto v13 = choose(v10, v11, v12);
    after[0] = v8;
    after[1] = v5;
    after[2] = v13;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = after[0];
    const auto v5 = setting[2];
    const auto v6 = v4 - v5;
    const auto v7 = number[0];
    const auto v8 = number[1];
    const auto v9 = number[2];
    const auto v10 = surrogate_slope(v6, v7, v8, v9);
    const auto v11 = grad_output[0];
    const auto v12 = grad_output[1];
    const auto v13 = grad_output[2];
    const auto v14 = v13 * v10;
    const auto v15 = -v14;
    const auto v16 = v11 + v14;
    const auto v17 = v12 + v16;
    const auto v18 = v16 * v3;
    const auto v19 = v16 * v0;
    const auto v20 = v17 * v2;
    const auto v21 = v17 * v1;
    of_x = v17;
    of_before[0] = v18;
    of_before[1] = v20;
    of_before[2] = V{};
    of_setting[0] = v21;
    of_setting[1] = v19;
    of_setting[2] = v15;
  }
};

// CubaLIF, self-recurrent
struct Step_4a21af0677fb305 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v2 * v4;
    const auto v6 = setting[1];
    const auto v7 = v3 * v6;
    const auto v8 = v0 + v7;
    const auto v9 = v5 + v8;
    const auto v10 = setting[2];
    const auto v11 = v1 * v10;
    const auto v12 = v11 + v9;
    const auto v13 = setting[3];
    const auto v14 = v12 > v13;
    const auto v15 = math::constant<V>(1.0);
    const auto v16 = math::constant<V>(0.0);
    const auto v17 = choose(v14, v15, v16);
    after[0] = v12;
    after[1] = v9;
    after[2] = v17;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = setting[1];
    const auto v5 = setting[2];
    const auto v6 = after[0];
    const auto v7 = setting[3];
    const auto v8 = v6 - v7;
    const auto v9 = number[0];
    const auto v10 = number[1];
    const auto v11 = number[2];
    const auto v12 = surrogate_slope(v8, v9, v10, v11);
    const auto v13 = grad_output[0];
    const auto v14 = grad_output[1];
    const auto v15 = grad_output[2];
    const auto v16 = v15 * v12;
    const auto v17 = -v16;
    const auto v18 = v13 + v16;
    const auto v19 = v14 + v18;
    const auto v20 = v18 * v5;
    const auto v21 = v18 * v0;
    const auto v22 = v19 * v4;
    const auto v23 = v19 * v2;
    const auto v24 = v19 * v3;
    const auto v25 = v19 * v1;
    of_x = v19;
    of_before[0] = v20;
    of_before[1] = v24;
    of_before[2] = v22;
    of_setting[0] = v25;
    of_setting[1] = v23;
    of_setting[2] = v21;
    of_setting[3] = v17;
  }
};

// Izhikevich
struct Step_31fb2d24d7fbc7e {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 6, NUMBERS = 14;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = math::constant<V>(0.0);
    const auto v5 = v3 > v4;
    const auto v6 = setting[0];
    const auto v7 = choose(v5, v6, v1);
    const auto v8 = setting[1];
    const auto v9 = v3 * v8;
    const auto v10 = v2 + v9;
    const auto v11 = setting[2];
    const auto v12 = v0 * v11;
    const auto v13 = number[0];
    const auto v14 = v7 * v13;
    const auto v15 = number[1];
    const auto v16 = v14 + v15;
    const auto v17 = number[2];
    const auto v18 = v16 * v17;
    const auto v19 = math::constant<V>(1.0);
    const auto v20 = v19 > v18;
    const auto v21 = choose(v20, v19, v18);
    const auto v22 = number[3];
    const auto v23 = v19 / v21;
    const auto v24 = v23 * v22;
    const auto v25 = number[4];
    const auto v26 = v7 * v25;
    const auto v27 = v26 * v7;
    const auto v28 = number[5];
    const auto v29 = v7 * v28;
    const auto v30 = v27 + v29;
    const auto v31 = number[6];
    const auto v32 = v30 + v31;
    const auto v33 = v32 - v10;
    const auto v34 = v33 + v12;
    const auto v35 = v24 * v34;
    const auto v36 = v7 + v35;
    const auto v37 = number[7];
    const auto v38 = v10 + v37;
    const auto v39 = v38 - v12;
    const auto v40 = number[8];
    const auto v41 = v40 > v39;
    const auto v42 = choose(v41, v40, v39);
    const auto v43 = math::sqrt(v42);
    const auto v44 = number[9];
    const auto v45 = v43 * v44;
    const auto v46 = number[10];
    const auto v47 = v46 - v45;
    const auto v48 = v7 >= v47;
    const auto v49 = v47 > v36;
    const auto v50 = v48 & v49;
    const auto v51 = choose(v50, v47, v36);
    const auto v52 = setting[3];
    const auto v53 = v7 * v52;
    const auto v54 = v53 - v10;
    const auto v55 = setting[4];
    const auto v56 = v54 * v55;
    const auto v57 = v10 + v56;
    const auto v58 = setting[5];
    const auto v59 = v51 > v58;
    const auto v60 = choose(v59, v19, v4);
    const auto v61 = choose(v59, v58, v51);
    after[0] = v61;
    after[1] = v57;
    after[2] = v60;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = math::constant<V>(0.0);
    const auto v5 = v3 > v4;
    const auto v6 = setting[0];
    const auto v7 = choose(v5, v6, v1);
    const auto v8 = setting[1];
    const auto v9 = v3 * v8;
    const auto v10 = v2 + v9;
    const auto v11 = setting[2];
    const auto v12 = v0 * v11;
    const auto v13 = number[0];
    const auto v14 = v7 * v13;
    const auto v15 = number[1];
    const auto v16 = v14 + v15;
    const auto v17 = number[2];
    const auto v18 = v16 * v17;
    const auto v19 = math::constant<V>(1.0);
    const auto v20 = v19 > v18;
    const auto v21 = choose(v20, v19, v18);
    const auto v22 = number[3];
    const auto v23 = v19 / v21;
    const auto v24 = v23 * v22;
    const auto v25 = number[4];
    const auto v26 = v7 * v25;
    const auto v27 = v26 * v7;
    const auto v28 = number[5];
    const auto v29 = v7 * v28;
    const auto v30 = v27 + v29;
    const auto v31 = number[6];
    const auto v32 = v30 + v31;
    const auto v33 = v32 - v10;
    const auto v34 = v33 + v12;
    const auto v35 = v24 * v34;
    const auto v36 = v7 + v35;
    const auto v37 = number[7];
    const auto v38 = v10 + v37;
    const auto v39 = v38 - v12;
    const auto v40 = number[8];
    const auto v41 = v40 > v39;
    const auto v42 = choose(v41, v40, v39);
    const auto v43 = math::sqrt(v42);
    const auto v44 = number[9];
    const auto v45 = v43 * v44;
    const auto v46 = number[10];
    const auto v47 = v46 - v45;
    const auto v48 = v7 >= v47;
    const auto v49 = v47 > v36;
    const auto v50 = v48 & v49;
    const auto v51 = choose(v50, v47, v36);
    const auto v52 = setting[3];
    const auto v53 = v7 * v52;
    const auto v54 = v53 - v10;
    const auto v55 = setting[4];
    const auto v56 = setting[5];
    const auto v57 = v51 - v56;
    const auto v58 = number[11];
    const auto v59 = number[12];
    const auto v60 = number[13];
    const auto v61 = surrogate_slope(v57, v58, v59, v60);
    const auto v62 = v51 > v56;
    const auto v63 = grad_output[0];
    const auto v64 = grad_output[1];
    const auto v65 = grad_output[2];
    const auto v66 = choose(v62, v63, v4);
    const auto v67 = choose(v62, v4, v63);
    const auto v68 = v65 * v61;
    const auto v69 = -v68;
    const auto v70 = v67 + v68;
    const auto v71 = v66 + v69;
    const auto v72 = v64 * v55;
    const auto v73 = v64 * v54;
    const auto v74 = -v72;
    const auto v75 = v64 + v74;
    const auto v76 = v72 * v52;
    const auto v77 = v72 * v7;
    const auto v78 = choose(v50, v70, v4);
    const auto v79 = choose(v50, v4, v70);
    const auto v80 = -v78;
    const auto v81 = v80 * v44;
    const auto v82 = math::constant<V>(0.5);
    const auto v83 = v82 / v43;
    const auto v84 = v81 == v4;
    const auto v85 = v81 * v83;
    const auto v86 = choose(v84, v4, v85);
    const auto v87 = choose(v41, v4, v86);
    const auto v88 = -v87;
    const auto v89 = v75 + v87;
    const auto v90 = v76 + v79;
    const auto v91 = v79 * v34;
    const auto v92 = v79 * v24;
    const auto v93 = v88 + v92;
    const auto v94 = -v92;
    const auto v95 = v89 + v94;
    const auto v96 = v92 * v28;
    const auto v97 = v92 * v7;
    const auto v98 = v90 + v96;
    const auto v99 = v92 * v26;
    const auto v100 = v98 + v99;
    const auto v101 = v97 * v25;
    const auto v102 = v100 + v101;
    const auto v103 = v91 * v22;
    const auto v104 = v23 / v21;
    const auto v105 = -v104;
    const auto v106 = v103 == v4;
    const auto v107 = v103 * v105;
    const auto v108 = choose(v106, v4, v107);
    const auto v109 = choose(v20, v4, v108);
    const auto v110 = v109 * v17;
    const auto v111 = v110 * v13;
    const auto v112 = v102 + v111;
    const auto v113 = v93 * v11;
    const auto v114 = v93 * v0;
    const auto v115 = v95 * v3;
    const auto v116 = choose(v5, v112, v4);
    const auto v117 = choose(v5, v4, v112);
    of_x = v113;
    of_before[0] = v117;
    of_before[1] = v95;
    of_before[2] = V{};
    of_setting[0] = v116;
    of_setting[1] = v115;
    of_setting[2] = v114;
    of_setting[3] = v77;
    of_setting[4] = v73;
    of_setting[5] = v71;
  }
};

// Izhikevich, self-recurrent
struct Step_8403260dec0e6b3 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 7, NUMBERS = 14;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = math::constant<V>(0.0);
    const auto v5 = v3 > v4;
    const auto v6 = setting[0];
    const auto v7 = choose(v5, v6, v1);
    const auto v8 = setting[1];
    const auto v9 = v3 * v8;
    const auto v10 = v2 + v9;
    const auto v11 = setting[2];
    const auto v12 = v3 * v11;
    const auto v13 = v0 + v12;
    const auto v14 = setting[3];
    const auto v15 = v13 * v14;
    const auto v16 = number[0];
    const auto v17 = v7 * v16;
    const auto v18 = number[1];
    const auto v19 = v17 + v18;
    const auto v20 = number[2];
    const auto v21 = v19 * v20;
    const auto v22 = math::constant<V>(1.0);
    const auto v23 = v22 > v21;
    const auto v24 = choose(v23, v22, v21);
    const auto v25 = number[3];
    const auto v26 = v22 / v24;
    const auto v27 = v26 * v25;
    const auto v28 = number[4];
    const auto v29 = v7 * v28;
    const auto v30 = v29 * v7;
    const auto v31 = number[5];
    const auto v32 = v7 * v31;
    const auto v33 = v30 + v32;
    const auto v34 = number[6];
    const auto v35 = v33 + v34;
    const auto v36 = v35 - v10;
    const auto v37 = v36 + v15;
    const auto v38 = v27 * v37;
    const auto v39 = v7 + v38;
    const auto v40 = number[7];
    const auto v41 = v10 + v40;
    const auto v42 = v41 - v15;
    const auto v43 = number[8];
    const auto v44 = v43 > v42;
    const auto v45 = choose(v44, v43, v42);
    const auto v46 = math::sqrt(v45);
    const auto v47 = number[9];
    const auto v48 = v46 * v47;
    const auto v49 = number[10];
    const auto v50 = v49 - v48;
    const auto v51 = v7 >= v50;
    const auto v52 = v50 > v39;
    const auto v53 = v51 & v52;
    const auto v54 = choose(v53, v50, v39);
    const auto v55 = setting[4];
    const auto v56 = v7 * v55;
    const auto v57 = v56 - v10;
    const auto v58 = setting[5];
    const auto v59 = v57 * v58;
    const auto v60 = v10 + v59;
    const auto v61 = setting[6];
    const auto v62 = v54 > v61;
    const auto v63 = choose(v62, v22, v4);
    const auto v64 = choose(v62, v61, v54);
    after[0] = v64;
    after[1] = v60;
    after[2] = v63;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = math::constant<V>(0.0);
    const auto v5 = v3 > v4;
    const auto v6 = setting[0];
    const auto v7 = choose(v5, v6, v1);
    const auto v8 = setting[1];
    const auto v9 = v3 * v8;
    const auto v10 = v2 + v9;
    const auto v11 = setting[2];
    const auto v12 = v3 * v11;
    const auto v13 = v0 + v12;
    const auto v14 = setting[3];
    const auto v15 = v13 * v14;
    const auto v16 = number[0];
    const auto v17 = v7 * v16;
    const auto v18 = number[1];
    const auto v19 = v17 + v18;
    const auto v20 = number[2];
    const auto v21 = v19 * v20;
    const auto v22 = math::constant<V>(1.0);
    const auto v23 = v22 > v21;
    const auto v24 = choose(v23, v22, v21);
    const auto v25 = number[3];
    const auto v26 = v22 / v24;
    const auto v27 = v26 * v25;
    const auto v28 = number[4];
    const auto v29 = v7 * v28;
    const auto v30 = v29 * v7;
    const auto v31 = number[5];
    const auto v32 = v7 * v31;
    const auto v33 = v30 + v32;
    const auto v34 = number[6];
    const auto v35 = v33 + v34;
    const auto v36 = v35 - v10;
    const auto v37 = v36 + v15;
    const auto v38 = v27 * v37;
    const auto v39 = v7 + v38;
    const auto v40 = number[7];
    const auto v41 = v10 + v40;
    const auto v42 = v41 - v15;
    const auto v43 = number[8];
    const auto v44 = v43 > v42;
    const auto v45 = choose(v44, v43, v42);
    const auto v46 = math::sqrt(v45);
    const auto v47 = number[9];
    const auto v48 = v46 * v47;
    const auto v49 = number[10];
    const auto v50 = v49 - v48;
    const auto v51 = v7 >= v50;
    const auto v52 = v50 > v39;
    const auto v53 = v51 & v52;
    const auto v54 = choose(v53, v50, v39);
    const auto v55 = setting[4];
    const auto v56 = v7 * v55;
    const auto v57 = v56 - v10;
    const auto v58 = setting[5];
    const auto v59 = setting[6];
    const auto v60 = v54 - v59;
    const auto v61 = number[11];
    const auto v62 = number[12];
    const auto v63 = number[13];
    const auto v64 = surrogate_slope(v60, v61, v62, v63);
    const auto v65 = v54 > v59;
    const auto v66 = grad_output[0];
    const auto v67 = grad_output[1];
    const auto v68 = grad_output[2];
    const auto v69 = choose(v65, v66, v4);
    const auto v70 = choose(v65, v4, v66);
    const auto v71 = v68 * v64;
    const auto v72 = -v71;
    const auto v73 = v70 + v71;
    const auto v74 = v69 + v72;
    const auto v75 = v67 * v58;
    const auto v76 = v67 * v57;
    const auto v77 = -v75;
    const auto v78 = v67 + v77;
    const auto v79 = v75 * v55;
    const auto v80 = v75 * v7;
    const auto v81 = choose(v53, v73, v4);
    const auto v82 = choose(v53, v4, v73);
    const auto v83 = -v81;
    const auto v84 = v83 * v47;
    const auto v85 = math::constant<V>(0.5);
    const auto v86 = v85 / v46;
    const auto v87 = v84 == v4;
    const auto v88 = v84 * v86;
    const auto v89 = choose(v87, v4, v88);
    const auto v90 = choose(v44, v4, v89);
    const auto v91 = -v90;
    const auto v92 = v78 + v90;
    const auto v93 = v79 + v82;
    const auto v94 = v82 * v37;
    const auto v95 = v82 * v27;
    const auto v96 = v91 + v95;
    const auto v97 = -v95;
    const auto v98 = v92 + v97;
    const auto v99 = v95 * v31;
    const auto v100 = v95 * v7;
    const auto v101 = v93 + v99;
    const auto v102 = v95 * v29;
    const auto v103 = v101 + v102;
    const auto v104 = v100 * v28;
    const auto v105 = v103 + v104;
    const auto v106 = v94 * v25;
    const auto v107 = v26 / v24;
    const auto v108 = -v107;
    const auto v109 = v106 == v4;
    const auto v110 = v106 * v108;
    const auto v111 = choose(v109, v4, v110);
    const auto v112 = choose(v23, v4, v111);
    const auto v113 = v112 * v20;
    const auto v114 = v113 * v16;
    const auto v115 = v105 + v114;
    const auto v116 = v96 * v14;
    const auto v117 = v96 * v13;
    const auto v118 = v116 * v11;
    const auto v119 = v116 * v3;
    const auto v120 = v98 * v3;
    const auto v121 = choose(v5, v115, v4);
    const auto v122 = choose(v5, v4, v115);
    of_x = v116;
    of_before[0] = v122;
    of_before[1] = v98;
    of_before[2] = v118;
    of_setting[0] = v121;
    of_setting[1] = v120;
    of_setting[2] = v119;
    of_setting[3] = v117;
    of_setting[4] = v80;
    of_setting[5] = v76;
    of_setting[6] = v74;
  }
};

// LI
struct Step_9f22efc8ceb2eb5 {
  static constexpr int FIELDS = 2, OUTPUT = 0;
  static constexpr int SETTINGS = 1, NUMBERS = 0;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0};
  static constexpr bool GETS_GRADIENT[] = {1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = setting[0];
    const auto v3 = v1 * v2;
    const auto v4 = v3 + v0;
    after[0] = v4;
    after[1] = v0;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = setting[0];
    const auto v2 = grad_output[0];
    const auto v3 = grad_output[1];
    const auto v4 = v3 + v2;
    const auto v5 = v2 * v1;
    const auto v6 = v2 * v0;
    of_x = v4;
    of_before[0] = v5;
    of_before[1] = V{};
    of_setting[0] = v6;
  }
};

// LIF, reset subtract
struct Step_1035130e677cf25 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v1 * v3;
    const auto v5 = v4 + v0;
    const auto v6 = setting[1];
    const auto v7 = v2 * v6;
    const auto v8 = v5 - v7;
    const auto v9 = v8 > v6;
    const auto v10 = math::constant<V>(1.0);
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = choose(v9, v10, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v12;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = after[0];
    const auto v5 = v4 - v3;
    const auto v6 = number[0];
    const auto v7 = number[1];
    const auto v8 = number[2];
    const auto v9 = surrogate_slope(v5, v6, v7, v8);
    const auto v10 = grad_output[0];
    const auto v11 = grad_output[1];
    const auto v12 = grad_output[2];
    const auto v13 = v12 * v9;
    const auto v14 = -v13;
    const auto v15 = v10 + v13;
    const auto v16 = -v15;
    const auto v17 = v16 * v1;
    const auto v18 = v14 + v17;
    const auto v19 = v11 + v15;
    const auto v20 = v15 * v2;
    const auto v21 = v15 * v0;
    of_x = v19;
    of_before[0] = v20;
    of_before[1] = V{};
    of_before[2] = V{};
    of_setting[0] = v21;
    of_setting[1] = v18;
  }
};

// LIF, self-recurrent, reset subtract
struct Step_69157bd9dee89a6 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 + v4;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = v7 + v5;
    const auto v9 = setting[2];
    const auto v10 = v2 * v9;
    const auto v11 = v8 - v10;
    const auto v12 = v11 > v9;
    const auto v13 = math::constant<V>(1.0);
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = choose(v12, v13, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v15;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = setting[2];
    const auto v5 = after[0];
    const auto v6 = v5 - v4;
    const auto v7 = number[0];
    const auto v8 = number[1];
    const auto v9 = number[2];
    const auto v10 = surrogate_slope(v6, v7, v8, v9);
    const auto v11 = grad_output[0];
    const auto v12 = grad_output[1];
    const auto v13 = grad_output[2];
    const auto v14 = v13 * v10;
    const auto v15 = -v14;
    const auto v16 = v11 + v14;
    const auto v17 = -v16;
    const auto v18 = v17 * v1;
    const auto v19 = v15 + v18;
    const auto v20 = v12 + v16;
    const auto v21 = v16 * v3;
    const auto v22 = v16 * v0;
    const auto v23 = v20 * v2;
    const auto v24 = v20 * v1;
    of_x = v20;
    of_before[0] = v21;
    of_before[1] = V{};
    of_before[2] = v23;
    of_setting[0] = v24;
    of_setting[1] = v22;
    of_setting[2] = v19;
  }
};

// LIF, reset subtract, not detached
struct Step_5741c9547663bf5 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v1 * v3;
    const auto v5 = v4 + v0;
    const auto v6 = setting[1];
    const auto v7 = v2 * v6;
    const auto v8 = v5 - v7;
    const auto v9 = v8 > v6;
    const auto v10 = math::constant<V>(1.0);
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = choose(v9, v10, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v12;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = after[0];
    const auto v5 = v4 - v3;
    const auto v6 = number[0];
    const auto v7 = number[1];
    const auto v8 = number[2];
    const auto v9 = surrogate_slope(v5, v6, v7, v8);
    const auto v10 = grad_output[0];
    const auto v11 = grad_output[1];
    const auto v12 = grad_output[2];
    const auto v13 = v12 * v9;
    const auto v14 = -v13;
    const auto v15 = v10 + v13;
    const auto v16 = -v15;
    const auto v17 = v16 * v3;
    const auto v18 = v16 * v1;
    const auto v19 = v14 + v18;
    const auto v20 = v11 + v15;
    const auto v21 = v15 * v2;
    const auto v22 = v15 * v0;
    of_x = v20;
    of_before[0] = v21;
    of_before[1] = V{};
    of_before[2] = v17;
    of_setting[0] = v22;
    of_setting[1] = v19;
  }
};

// LIF, self-recurrent, reset subtract, not detached
struct Step_c7bf2b23a5369a3 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 + v4;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = v7 + v5;
    const auto v9 = setting[2];
    const auto v10 = v2 * v9;
    const auto v11 = v8 - v10;
    const auto v12 = v11 > v9;
    const auto v13 = math::constant<V>(1.0);
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = choose(v12, v13, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v15;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = setting[2];
    const auto v5 = after[0];
    const auto v6 = v5 - v4;
    const auto v7 = number[0];
    const auto v8 = number[1];
    const auto v9 = number[2];
    const auto v10 = surrogate_slope(v6, v7, v8, v9);
    const auto v11 = grad_output[0];
    const auto v12 = grad_output[1];
    const auto v13 = grad_output[2];
    const auto v14 = v13 * v10;
    const auto v15 = -v14;
    const auto v16 = v11 + v14;
    const auto v17 = -v16;
    const auto v18 = v17 * v4;
    const auto v19 = v17 * v1;
    const auto v20 = v15 + v19;
    const auto v21 = v12 + v16;
    const auto v22 = v16 * v3;
    const auto v23 = v16 * v0;
    const auto v24 = v21 * v2;
    const auto v25 = v21 * v1;
    const auto v26 = v18 + v24;
    of_x = v21;
    of_before[0] = v22;
    of_before[1] = V{};
    of_before[2] = v26;
    of_setting[0] = v25;
    of_setting[1] = v23;
    of_setting[2] = v20;
  }
};

// LIF, reset zero
struct Step_715ac7d985c1753 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v1 * v3;
    const auto v5 = math::constant<V>(1.0);
    const auto v6 = v5 - v2;
    const auto v7 = v4 * v6;
    const auto v8 = v7 + v0;
    const auto v9 = setting[1];
    const auto v10 = v8 > v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = choose(v10, v5, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v12;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = math::constant<V>(1.0);
    const auto v4 = v3 - v1;
    const auto v5 = after[0];
    const auto v6 = setting[1];
    const auto v7 = v5 - v6;
    const auto v8 = number[0];
    const auto v9 = number[1];
    const auto v10 = number[2];
    const auto v11 = surrogate_slope(v7, v8, v9, v10);
    const auto v12 = grad_output[0];
    const auto v13 = grad_output[1];
    const auto v14 = grad_output[2];
    const auto v15 = v14 * v11;
    const auto v16 = -v15;
    const auto v17 = v12 + v15;
    const auto v18 = v13 + v17;
    const auto v19 = v17 * v4;
    const auto v20 = v19 * v2;
    const auto v21 = v19 * v0;
    of_x = v18;
    of_before[0] = v20;
    of_before[1] = V{};
    of_before[2] = V{};
    of_setting[0] = v21;
    of_setting[1] = v16;
  }
};

// LIF, self-recurrent, reset zero
struct Step_f46969d8633e39d {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 + v4;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = math::constant<V>(1.0);
    const auto v9 = v8 - v2;
    const auto v10 = v7 * v9;
    const auto v11 = v10 + v5;
    const auto v12 = setting[2];
    const auto v13 = v11 > v12;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = choose(v13, v8, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v15;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = math::constant<V>(1.0);
    const auto v5 = v4 - v1;
    const auto v6 = after[0];
    const auto v7 = setting[2];
    const auto v8 = v6 - v7;
    const auto v9 = number[0];
    const auto v10 = number[1];
    const auto v11 = number[2];
    const auto v12 = surrogate_slope(v8, v9, v10, v11);
    const auto v13 = grad_output[0];
    const auto v14 = grad_output[1];
    const auto v15 = grad_output[2];
    const auto v16 = v15 * v12;
    const auto v17 = -v16;
    const auto v18 = v13 + v16;
    const auto v19 = v14 + v18;
    const auto v20 = v18 * v5;
    const auto v21 = v20 * v3;
    const auto v22 = v20 * v0;
    const auto v23 = v19 * v2;
    const auto v24 = v19 * v1;
    of_x = v19;
    of_before[0] = v21;
    of_before[1] = V{};
    of_before[2] = v23;
    of_setting[0] = v24;
    of_setting[1] = v22;
    of_setting[2] = v17;
  }
};

// LIF, reset zero, not detached
struct Step_b8808a07adaeb75 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v1 * v3;
    const auto v5 = math::constant<V>(1.0);
    const auto v6 = v5 - v2;
    const auto v7 = v4 * v6;
    const auto v8 = v7 + v0;
    const auto v9 = setting[1];
    const auto v10 = v8 > v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = choose(v10, v5, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v12;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = v0 * v2;
    const auto v4 = math::constant<V>(1.0);
    const auto v5 = v4 - v1;
    const auto v6 = after[0];
    const auto v7 = setting[1];
    const auto v8 = v6 - v7;
    const auto v9 = number[0];
    const auto v10 = number[1];
    const auto v11 = number[2];
    const auto v12 = surrogate_slope(v8, v9, v10, v11);
    const auto v13 = grad_output[0];
    const auto v14 = grad_output[1];
    const auto v15 = grad_output[2];
    const auto v16 = v15 * v12;
    const auto v17 = -v16;
    const auto v18 = v13 + v16;
    const auto v19 = v14 + v18;
    const auto v20 = v18 * v5;
    const auto v21 = v18 * v3;
    const auto v22 = -v21;
    const auto v23 = v20 * v2;
    const auto v24 = v20 * v0;
    of_x = v19;
    of_before[0] = v23;
    of_before[1] = V{};
    of_before[2] = v22;
    of_setting[0] = v24;
    of_setting[1] = v17;
  }
};

// LIF, self-recurrent, reset zero, not detached
struct Step_27e56bd93680ba6 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 + v4;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = math::constant<V>(1.0);
    const auto v9 = v8 - v2;
    const auto v10 = v7 * v9;
    const auto v11 = v10 + v5;
    const auto v12 = setting[2];
    const auto v13 = v11 > v12;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = choose(v13, v8, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v15;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = v0 * v3;
    const auto v5 = math::constant<V>(1.0);
    const auto v6 = v5 - v1;
    const auto v7 = after[0];
    const auto v8 = setting[2];
    const auto v9 = v7 - v8;
    const auto v10 = number[0];
    const auto v11 = number[1];
    const auto v12 = number[2];
    const auto v13 = surrogate_slope(v9, v10, v11, v12);
    const auto v14 = grad_output[0];
    const auto v15 = grad_output[1];
    const auto v16 = grad_output[2];
    const auto v17 = v16 * v13;
    const auto v18 = -v17;
    const auto v19 = v14 + v17;
    const auto v20 = v15 + v19;
    const auto v21 = v19 * v6;
    const auto v22 = v19 * v4;
    const auto v23 = -v22;
    const auto v24 = v21 * v3;
    const auto v25 = v21 * v0;
    const auto v26 = v20 * v2;
    const auto v27 = v20 * v1;
    const auto v28 = v23 + v26;
    of_x = v20;
    of_before[0] = v24;
    of_before[1] = V{};
    of_before[2] = v28;
    of_setting[0] = v27;
    of_setting[1] = v25;
    of_setting[2] = v18;
  }
};

// LIF
struct Step_e1beccad51ba570 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 0};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = setting[0];
    const auto v3 = v1 * v2;
    const auto v4 = v3 + v0;
    const auto v5 = setting[1];
    const auto v6 = v4 > v5;
    const auto v7 = math::constant<V>(1.0);
    const auto v8 = math::constant<V>(0.0);
    const auto v9 = choose(v6, v7, v8);
    after[0] = v4;
    after[1] = v0;
    after[2] = v9;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = setting[0];
    const auto v2 = after[0];
    const auto v3 = setting[1];
    const auto v4 = v2 - v3;
    const auto v5 = number[0];
    const auto v6 = number[1];
    const auto v7 = number[2];
    const auto v8 = surrogate_slope(v4, v5, v6, v7);
    const auto v9 = grad_output[0];
    const auto v10 = grad_output[1];
    const auto v11 = grad_output[2];
    const auto v12 = v11 * v8;
    const auto v13 = -v12;
    const auto v14 = v9 + v12;
    const auto v15 = v10 + v14;
    const auto v16 = v14 * v1;
    const auto v17 = v14 * v0;
    of_x = v15;
    of_before[0] = v16;
    of_before[1] = V{};
    of_before[2] = V{};
    of_setting[0] = v17;
    of_setting[1] = v13;
  }
};

// LIF, self-recurrent
struct Step_ff47222469f33ec {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 0, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 0, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 + v4;
    const auto v6 = setting[1];
    const auto v7 = v1 * v6;
    const auto v8 = v7 + v5;
    const auto v9 = setting[2];
    const auto v10 = v8 > v9;
    const auto v11 = math::constant<V>(1.0);
    const auto v12 = math::constant<V>(0.0);
    const auto v13 = choose(v10, v11, v12);
    after[0] = v8;
    after[1] = v5;
    after[2] = v13;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[2];
    const auto v2 = setting[0];
    const auto v3 = setting[1];
    const auto v4 = after[0];
    const auto v5 = setting[2];
    const auto v6 = v4 - v5;
    const auto v7 = number[0];
    const auto v8 = number[1];
    const auto v9 = number[2];
    const auto v10 = surrogate_slope(v6, v7, v8, v9);
    const auto v11 = grad_output[0];
    const auto v12 = grad_output[1];
    const auto v13 = grad_output[2];
    const auto v14 = v13 * v10;
    const auto v15 = -v14;
    const auto v16 = v11 + v14;
    const auto v17 = v12 + v16;
    const auto v18 = v16 * v3;
    const auto v19 = v16 * v0;
    const auto v20 = v17 * v2;
    const auto v21 = v17 * v1;
    of_x = v17;
    of_before[0] = v18;
    of_before[1] = V{};
    of_before[2] = v20;
    of_setting[0] = v21;
    of_setting[1] = v19;
    of_setting[2] = v15;
  }
};

// Resonator
struct Step_908b80a69454afd {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 0};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v3 * v4;
    const auto v6 = v1 - v5;
    const auto v7 = setting[1];
    const auto v8 = v6 * v7;
    const auto v9 = setting[2];
    const auto v10 = v2 * v9;
    const auto v11 = v8 - v10;
    const auto v12 = v11 + v0;
    const auto v13 = v12 > v4;
    const auto v14 = math::constant<V>(1.0);
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = choose(v13, v14, v15);
    const auto v17 = v6 * v9;
    const auto v18 = v2 * v7;
    const auto v19 = v17 + v18;
    after[0] = v12;
    after[1] = v19;
    after[2] = v16;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 - v4;
    const auto v6 = setting[1];
    const auto v7 = setting[2];
    const auto v8 = after[0];
    const auto v9 = v8 - v3;
    const auto v10 = number[0];
    const auto v11 = number[1];
    const auto v12 = number[2];
    const auto v13 = surrogate_slope(v9, v10, v11, v12);
    const auto v14 = grad_output[0];
    const auto v15 = grad_output[1];
    const auto v16 = grad_output[2];
    const auto v17 = v15 * v6;
    const auto v18 = v15 * v1;
    const auto v19 = v15 * v7;
    const auto v20 = v15 * v5;
    const auto v21 = v16 * v13;
    const auto v22 = -v21;
    const auto v23 = v14 + v21;
    const auto v24 = -v23;
    const auto v25 = v24 * v7;
    const auto v26 = v24 * v1;
    const auto v27 = v17 + v25;
    const auto v28 = v20 + v26;
    const auto v29 = v23 * v6;
    const auto v30 = v23 * v5;
    const auto v31 = v19 + v29;
    const auto v32 = v18 + v30;
    const auto v33 = -v31;
    const auto v34 = v33 * v2;
    const auto v35 = v22 + v34;
    of_x = v23;
    of_before[0] = v31;
    of_before[1] = v27;
    of_before[2] = V{};
    of_setting[0] = v35;
    of_setting[1] = v32;
    of_setting[2] = v28;
  }
};

// Resonator, self-recurrent
struct Step_67cbe97037dd522 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
  static constexpr int SEQUENCES = 0;
  static constexpr bool CARRIED[] = {1, 1, 1};
  static constexpr bool GETS_GRADIENT[] = {1, 1, 1};

  template <class V>
  static SNN_INLINE void forward(V x, const V* before, const V* setting, const V* number,
                                 V* after) {
    const auto v0 = x;
    const auto v1 = before[0];
    const auto v2 = before[1];
    const auto v3 = before[2];
    const auto v4 = setting[0];
    const auto v5 = v3 * v4;
    const auto v6 = v1 - v5;
    const auto v7 = setting[1];
    const auto v8 = v6 * v7;
    const auto v9 = setting[2];
    const auto v10 = v2 * v9;
    const auto v11 = v8 - v10;
    const auto v12 = setting[3];
    const auto v13 = v3 * v12;
    const auto v14 = v0 + v13;
    const auto v15 = v11 + v14;
    const auto v16 = v15 > v4;
    const auto v17 = math::constant<V>(1.0);
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = choose(v16, v17, v18);
    const auto v20 = v6 * v9;
    const auto v21 = v2 * v7;
    const auto v22 = v20 + v21;
    after[0] = v15;
    after[1] = v22;
    after[2] = v19;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* grad_output, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = before[1];
    const auto v2 = before[2];
    const auto v3 = setting[0];
    const auto v4 = v2 * v3;
    const auto v5 = v0 - v4;
    const auto v6 = setting[1];
    const auto v7 = setting[2];
    const auto v8 = setting[3];
    const auto v9 = after[0];
    const auto v10 = v9 - v3;
    const auto v11 = number[0];
    const auto v12 = number[1];
    const auto v13 = number[2];
    const auto v14 = surrogate_slope(v10, v11, v12, v13);
    const auto v15 = grad_output[0];
    const auto v16 = grad_output[1];
    const auto v17 = grad_output[2];
    const auto v18 = v16 * v6;
    const auto v19 = v16 * v1;
    const auto v20 = v16 * v7;
    const auto v21 = v16 * v5;
    const auto v22 = v17 * v14;
    const auto v23 = -v22;
    const auto v24 = v15 + v22;
    const auto v25 = v24 * v8;
    const auto v26 = v24 * v2;
    const auto v27 = -v24;
    const auto v28 = v27 * v7;
    const auto v29 = v27 * v1;
    const auto v30 = v18 + v28;
    const auto v31 = v21 + v29;
    const auto v32 = v24 * v6;
    const auto v33 = v24 * v5;
    const auto v34 = v20 + v32;
    const auto v35 = v19 + v33;
    const auto v36 = -v34;
    const auto v37 = v36 * v2;
    const auto v38 = v23 + v37;
    of_x = v24;
    of_before[0] = v34;
    of_before[1] = v30;
    of_before[2] = v25;
    of_setting[0] = v38;
    of_setting[1] = v35;
    of_setting[2] = v31;
    of_setting[3] = v26;
  }
};

template <class T>
void find_step(FindCall& call, int) {
  if (call.digest == 0x7b7233a56dbac4b) call.step = run_pass<Step_7b7233a56dbac4b, T>;
  if (call.digest == 0x189ab957427347b) call.step = run_pass<Step_189ab957427347b, T>;
  if (call.digest == 0x6485db161111f2f) call.step = run_pass<Step_6485db161111f2f, T>;
  if (call.digest == 0x263f0a2f19162c6) call.step = run_pass<Step_263f0a2f19162c6, T>;
  if (call.digest == 0x336267bfc347070) call.step = run_pass<Step_336267bfc347070, T>;
  if (call.digest == 0x24e408500de5cdc) call.step = run_pass<Step_24e408500de5cdc, T>;
  if (call.digest == 0x15964db96888c7e) call.step = run_pass<Step_15964db96888c7e, T>;
  if (call.digest == 0xd878fc49632e5c1) call.step = run_pass<Step_d878fc49632e5c1, T>;
  if (call.digest == 0xaa50c2a9797c322) call.step = run_pass<Step_aa50c2a9797c322, T>;
  if (call.digest == 0xa1f62e20a19ccef) call.step = run_pass<Step_a1f62e20a19ccef, T>;
  if (call.digest == 0xe8b4113b9723dc2) call.step = run_pass<Step_e8b4113b9723dc2, T>;
  if (call.digest == 0xf1868e14393a483) call.step = run_pass<Step_f1868e14393a483, T>;
  if (call.digest == 0x0adc2e6ac7bc06f) call.step = run_pass<Step_0adc2e6ac7bc06f, T>;
  if (call.digest == 0xe74ffe40704d5f0) call.step = run_pass<Step_e74ffe40704d5f0, T>;
  if (call.digest == 0x4a21af0677fb305) call.step = run_pass<Step_4a21af0677fb305, T>;
  if (call.digest == 0x31fb2d24d7fbc7e) call.step = run_pass<Step_31fb2d24d7fbc7e, T>;
  if (call.digest == 0x8403260dec0e6b3) call.step = run_pass<Step_8403260dec0e6b3, T>;
  if (call.digest == 0x9f22efc8ceb2eb5) call.step = run_pass<Step_9f22efc8ceb2eb5, T>;
  if (call.digest == 0x1035130e677cf25) call.step = run_pass<Step_1035130e677cf25, T>;
  if (call.digest == 0x69157bd9dee89a6) call.step = run_pass<Step_69157bd9dee89a6, T>;
  if (call.digest == 0x5741c9547663bf5) call.step = run_pass<Step_5741c9547663bf5, T>;
  if (call.digest == 0xc7bf2b23a5369a3) call.step = run_pass<Step_c7bf2b23a5369a3, T>;
  if (call.digest == 0x715ac7d985c1753) call.step = run_pass<Step_715ac7d985c1753, T>;
  if (call.digest == 0xf46969d8633e39d) call.step = run_pass<Step_f46969d8633e39d, T>;
  if (call.digest == 0xb8808a07adaeb75) call.step = run_pass<Step_b8808a07adaeb75, T>;
  if (call.digest == 0x27e56bd93680ba6) call.step = run_pass<Step_27e56bd93680ba6, T>;
  if (call.digest == 0xe1beccad51ba570) call.step = run_pass<Step_e1beccad51ba570, T>;
  if (call.digest == 0xff47222469f33ec) call.step = run_pass<Step_ff47222469f33ec, T>;
  if (call.digest == 0x908b80a69454afd) call.step = run_pass<Step_908b80a69454afd, T>;
  if (call.digest == 0x67cbe97037dd522) call.step = run_pass<Step_67cbe97037dd522, T>;
}
