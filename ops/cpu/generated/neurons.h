// Written by ops/generate.py. Do not edit it: run `make generate`.

// Passes its input on
struct Step_1a9df8253101bb9 {
  static constexpr int FIELDS = 1, OUTPUT = 0;
  static constexpr int SETTINGS = 0, NUMBERS = 0;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = arriving[0];
    of_x = v0;
    of_before[0] = V{};
  }
};

// ALIF
struct Step_3aa1f97747a6b95 {
  static constexpr int FIELDS = 4, OUTPUT = 3;
  static constexpr int SETTINGS = 4, NUMBERS = 4;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v34 = arriving[0];
    const auto v35 = arriving[1];
    const auto v36 = arriving[3];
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
struct Step_0a33d8d8a2399fe {
  static constexpr int FIELDS = 4, OUTPUT = 3;
  static constexpr int SETTINGS = 5, NUMBERS = 4;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v35 = arriving[0];
    const auto v36 = arriving[1];
    const auto v37 = arriving[3];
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
struct Step_6eb3514a158e83e {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 8, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v29 = arriving[0];
    const auto v30 = arriving[1];
    const auto v31 = arriving[2];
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
struct Step_bc38338c083ff84 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 9, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v32 = arriving[0];
    const auto v33 = arriving[1];
    const auto v34 = arriving[2];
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
struct Step_3e94ac53f37add5 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v12 = arriving[0];
    const auto v13 = arriving[1];
    const auto v14 = arriving[2];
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
struct Step_e816a9b99d90c8b {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v13 = arriving[0];
    const auto v14 = arriving[1];
    const auto v15 = arriving[2];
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
struct Step_bf531ca8b5cad07 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v12 = arriving[0];
    const auto v13 = arriving[1];
    const auto v14 = arriving[2];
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
struct Step_c47e2bd0fa8ab8e {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v13 = arriving[0];
    const auto v14 = arriving[1];
    const auto v15 = arriving[2];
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
struct Step_7ae36d15fec2c81 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v14 = arriving[0];
    const auto v15 = arriving[1];
    const auto v16 = arriving[2];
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
struct Step_3812f293e1d4eb0 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v15 = arriving[0];
    const auto v16 = arriving[1];
    const auto v17 = arriving[2];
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
struct Step_2c3c143c163f22f {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v15 = arriving[0];
    const auto v16 = arriving[1];
    const auto v17 = arriving[2];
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
struct Step_9ab8fbcd2102ddb {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v16 = arriving[0];
    const auto v17 = arriving[1];
    const auto v18 = arriving[2];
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
struct Step_c726381d2aa6d03 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v11 = arriving[0];
    const auto v12 = arriving[1];
    const auto v13 = arriving[2];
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
struct Step_7117f9a2ae6e604 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v13 = arriving[0];
    const auto v14 = arriving[1];
    const auto v15 = arriving[2];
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
struct Step_dd16f46b10eeb6b {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 6, NUMBERS = 7;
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
    const auto v15 = v14 * v7;
    const auto v16 = number[1];
    const auto v17 = v7 * v16;
    const auto v18 = v15 + v17;
    const auto v19 = number[2];
    const auto v20 = v18 + v19;
    const auto v21 = v20 - v10;
    const auto v22 = v21 + v12;
    const auto v23 = number[3];
    const auto v24 = v22 * v23;
    const auto v25 = v7 + v24;
    const auto v26 = setting[3];
    const auto v27 = v7 * v26;
    const auto v28 = v27 - v10;
    const auto v29 = setting[4];
    const auto v30 = v28 * v29;
    const auto v31 = v10 + v30;
    const auto v32 = setting[5];
    const auto v33 = v25 > v32;
    const auto v34 = math::constant<V>(1.0);
    const auto v35 = choose(v33, v34, v4);
    const auto v36 = choose(v33, v32, v25);
    after[0] = v36;
    after[1] = v31;
    after[2] = v35;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v15 = v14 * v7;
    const auto v16 = number[1];
    const auto v17 = v7 * v16;
    const auto v18 = v15 + v17;
    const auto v19 = number[2];
    const auto v20 = v18 + v19;
    const auto v21 = v20 - v10;
    const auto v22 = v21 + v12;
    const auto v23 = number[3];
    const auto v24 = v22 * v23;
    const auto v25 = v7 + v24;
    const auto v26 = setting[3];
    const auto v27 = v7 * v26;
    const auto v28 = v27 - v10;
    const auto v29 = setting[4];
    const auto v30 = setting[5];
    const auto v31 = v25 - v30;
    const auto v32 = number[4];
    const auto v33 = number[5];
    const auto v34 = number[6];
    const auto v35 = surrogate_slope(v31, v32, v33, v34);
    const auto v36 = v25 > v30;
    const auto v37 = arriving[0];
    const auto v38 = arriving[1];
    const auto v39 = arriving[2];
    const auto v40 = choose(v36, v37, v4);
    const auto v41 = choose(v36, v4, v37);
    const auto v42 = v39 * v35;
    const auto v43 = -v42;
    const auto v44 = v41 + v42;
    const auto v45 = v40 + v43;
    const auto v46 = v38 * v29;
    const auto v47 = v38 * v28;
    const auto v48 = -v46;
    const auto v49 = v38 + v48;
    const auto v50 = v46 * v26;
    const auto v51 = v46 * v7;
    const auto v52 = v50 + v44;
    const auto v53 = v44 * v23;
    const auto v54 = -v53;
    const auto v55 = v49 + v54;
    const auto v56 = v53 * v16;
    const auto v57 = v53 * v7;
    const auto v58 = v52 + v56;
    const auto v59 = v53 * v14;
    const auto v60 = v58 + v59;
    const auto v61 = v57 * v13;
    const auto v62 = v60 + v61;
    const auto v63 = v53 * v11;
    const auto v64 = v53 * v0;
    const auto v65 = v55 * v3;
    const auto v66 = choose(v5, v62, v4);
    const auto v67 = choose(v5, v4, v62);
    of_x = v63;
    of_before[0] = v67;
    of_before[1] = v55;
    of_before[2] = V{};
    of_setting[0] = v66;
    of_setting[1] = v65;
    of_setting[2] = v64;
    of_setting[3] = v51;
    of_setting[4] = v47;
    of_setting[5] = v45;
  }
};

// Izhikevich, self-recurrent
struct Step_d75c2cd11af2324 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 7, NUMBERS = 7;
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
    const auto v18 = v17 * v7;
    const auto v19 = number[1];
    const auto v20 = v7 * v19;
    const auto v21 = v18 + v20;
    const auto v22 = number[2];
    const auto v23 = v21 + v22;
    const auto v24 = v23 - v10;
    const auto v25 = v24 + v15;
    const auto v26 = number[3];
    const auto v27 = v25 * v26;
    const auto v28 = v7 + v27;
    const auto v29 = setting[4];
    const auto v30 = v7 * v29;
    const auto v31 = v30 - v10;
    const auto v32 = setting[5];
    const auto v33 = v31 * v32;
    const auto v34 = v10 + v33;
    const auto v35 = setting[6];
    const auto v36 = v28 > v35;
    const auto v37 = math::constant<V>(1.0);
    const auto v38 = choose(v36, v37, v4);
    const auto v39 = choose(v36, v35, v28);
    after[0] = v39;
    after[1] = v34;
    after[2] = v38;
  }

  template <class V>
  static SNN_INLINE void backward(V x, const V* before, const V* setting, const V* number,
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v18 = v17 * v7;
    const auto v19 = number[1];
    const auto v20 = v7 * v19;
    const auto v21 = v18 + v20;
    const auto v22 = number[2];
    const auto v23 = v21 + v22;
    const auto v24 = v23 - v10;
    const auto v25 = v24 + v15;
    const auto v26 = number[3];
    const auto v27 = v25 * v26;
    const auto v28 = v7 + v27;
    const auto v29 = setting[4];
    const auto v30 = v7 * v29;
    const auto v31 = v30 - v10;
    const auto v32 = setting[5];
    const auto v33 = setting[6];
    const auto v34 = v28 - v33;
    const auto v35 = number[4];
    const auto v36 = number[5];
    const auto v37 = number[6];
    const auto v38 = surrogate_slope(v34, v35, v36, v37);
    const auto v39 = v28 > v33;
    const auto v40 = arriving[0];
    const auto v41 = arriving[1];
    const auto v42 = arriving[2];
    const auto v43 = choose(v39, v40, v4);
    const auto v44 = choose(v39, v4, v40);
    const auto v45 = v42 * v38;
    const auto v46 = -v45;
    const auto v47 = v44 + v45;
    const auto v48 = v43 + v46;
    const auto v49 = v41 * v32;
    const auto v50 = v41 * v31;
    const auto v51 = -v49;
    const auto v52 = v41 + v51;
    const auto v53 = v49 * v29;
    const auto v54 = v49 * v7;
    const auto v55 = v53 + v47;
    const auto v56 = v47 * v26;
    const auto v57 = -v56;
    const auto v58 = v52 + v57;
    const auto v59 = v56 * v19;
    const auto v60 = v56 * v7;
    const auto v61 = v55 + v59;
    const auto v62 = v56 * v17;
    const auto v63 = v61 + v62;
    const auto v64 = v60 * v16;
    const auto v65 = v63 + v64;
    const auto v66 = v56 * v14;
    const auto v67 = v56 * v13;
    const auto v68 = v66 * v11;
    const auto v69 = v66 * v3;
    const auto v70 = v58 * v3;
    const auto v71 = choose(v5, v65, v4);
    const auto v72 = choose(v5, v4, v65);
    of_x = v66;
    of_before[0] = v72;
    of_before[1] = v58;
    of_before[2] = v68;
    of_setting[0] = v71;
    of_setting[1] = v70;
    of_setting[2] = v69;
    of_setting[3] = v67;
    of_setting[4] = v54;
    of_setting[5] = v50;
    of_setting[6] = v48;
  }
};

// LI
struct Step_126d17b22610731 {
  static constexpr int FIELDS = 2, OUTPUT = 0;
  static constexpr int SETTINGS = 1, NUMBERS = 0;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
                                  V* of_setting) {
    const auto v0 = before[0];
    const auto v1 = setting[0];
    const auto v2 = arriving[0];
    const auto v3 = arriving[1];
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
struct Step_dfd7a4436534bad {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v10 = arriving[0];
    const auto v11 = arriving[1];
    const auto v12 = arriving[2];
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
struct Step_bd7153449e819a3 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v11 = arriving[0];
    const auto v12 = arriving[1];
    const auto v13 = arriving[2];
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
struct Step_965b6d73ea50434 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v10 = arriving[0];
    const auto v11 = arriving[1];
    const auto v12 = arriving[2];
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
struct Step_6c5ab1a5012f229 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v11 = arriving[0];
    const auto v12 = arriving[1];
    const auto v13 = arriving[2];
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
struct Step_fd79a8eca80c3a0 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v12 = arriving[0];
    const auto v13 = arriving[1];
    const auto v14 = arriving[2];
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
struct Step_a9592ae2b1c8adf {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v13 = arriving[0];
    const auto v14 = arriving[1];
    const auto v15 = arriving[2];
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
struct Step_3409b475a376ddb {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v13 = arriving[0];
    const auto v14 = arriving[1];
    const auto v15 = arriving[2];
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
struct Step_e7ad35b59c4e13f {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v14 = arriving[0];
    const auto v15 = arriving[1];
    const auto v16 = arriving[2];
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
struct Step_fbcecf46f39f702 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 2, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v9 = arriving[0];
    const auto v10 = arriving[1];
    const auto v11 = arriving[2];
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
struct Step_1a870f0680f190e {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v11 = arriving[0];
    const auto v12 = arriving[1];
    const auto v13 = arriving[2];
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
struct Step_344ffd1edafaad8 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 3, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v14 = arriving[0];
    const auto v15 = arriving[1];
    const auto v16 = arriving[2];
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
struct Step_03207c531139f50 {
  static constexpr int FIELDS = 3, OUTPUT = 2;
  static constexpr int SETTINGS = 4, NUMBERS = 3;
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
                                  const V* after, const V* arriving, V& of_x, V* of_before,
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
    const auto v15 = arriving[0];
    const auto v16 = arriving[1];
    const auto v17 = arriving[2];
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
  if (call.digest == 0x1a9df8253101bb9) call.step = run_pass<Step_1a9df8253101bb9, T>;
  if (call.digest == 0x3aa1f97747a6b95) call.step = run_pass<Step_3aa1f97747a6b95, T>;
  if (call.digest == 0x0a33d8d8a2399fe) call.step = run_pass<Step_0a33d8d8a2399fe, T>;
  if (call.digest == 0x6eb3514a158e83e) call.step = run_pass<Step_6eb3514a158e83e, T>;
  if (call.digest == 0xbc38338c083ff84) call.step = run_pass<Step_bc38338c083ff84, T>;
  if (call.digest == 0x3e94ac53f37add5) call.step = run_pass<Step_3e94ac53f37add5, T>;
  if (call.digest == 0xe816a9b99d90c8b) call.step = run_pass<Step_e816a9b99d90c8b, T>;
  if (call.digest == 0xbf531ca8b5cad07) call.step = run_pass<Step_bf531ca8b5cad07, T>;
  if (call.digest == 0xc47e2bd0fa8ab8e) call.step = run_pass<Step_c47e2bd0fa8ab8e, T>;
  if (call.digest == 0x7ae36d15fec2c81) call.step = run_pass<Step_7ae36d15fec2c81, T>;
  if (call.digest == 0x3812f293e1d4eb0) call.step = run_pass<Step_3812f293e1d4eb0, T>;
  if (call.digest == 0x2c3c143c163f22f) call.step = run_pass<Step_2c3c143c163f22f, T>;
  if (call.digest == 0x9ab8fbcd2102ddb) call.step = run_pass<Step_9ab8fbcd2102ddb, T>;
  if (call.digest == 0xc726381d2aa6d03) call.step = run_pass<Step_c726381d2aa6d03, T>;
  if (call.digest == 0x7117f9a2ae6e604) call.step = run_pass<Step_7117f9a2ae6e604, T>;
  if (call.digest == 0xdd16f46b10eeb6b) call.step = run_pass<Step_dd16f46b10eeb6b, T>;
  if (call.digest == 0xd75c2cd11af2324) call.step = run_pass<Step_d75c2cd11af2324, T>;
  if (call.digest == 0x126d17b22610731) call.step = run_pass<Step_126d17b22610731, T>;
  if (call.digest == 0xdfd7a4436534bad) call.step = run_pass<Step_dfd7a4436534bad, T>;
  if (call.digest == 0xbd7153449e819a3) call.step = run_pass<Step_bd7153449e819a3, T>;
  if (call.digest == 0x965b6d73ea50434) call.step = run_pass<Step_965b6d73ea50434, T>;
  if (call.digest == 0x6c5ab1a5012f229) call.step = run_pass<Step_6c5ab1a5012f229, T>;
  if (call.digest == 0xfd79a8eca80c3a0) call.step = run_pass<Step_fd79a8eca80c3a0, T>;
  if (call.digest == 0xa9592ae2b1c8adf) call.step = run_pass<Step_a9592ae2b1c8adf, T>;
  if (call.digest == 0x3409b475a376ddb) call.step = run_pass<Step_3409b475a376ddb, T>;
  if (call.digest == 0xe7ad35b59c4e13f) call.step = run_pass<Step_e7ad35b59c4e13f, T>;
  if (call.digest == 0xfbcecf46f39f702) call.step = run_pass<Step_fbcecf46f39f702, T>;
  if (call.digest == 0x1a870f0680f190e) call.step = run_pass<Step_1a870f0680f190e, T>;
  if (call.digest == 0x344ffd1edafaad8) call.step = run_pass<Step_344ffd1edafaad8, T>;
  if (call.digest == 0x03207c531139f50) call.step = run_pass<Step_03207c531139f50, T>;
}
