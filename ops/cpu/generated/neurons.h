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
struct Step_6c941f58593434d {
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
    const auto v32 = v13 - v31;
    const auto v33 = v32 > v16;
    const auto v34 = choose(v33, v14, v16);
    const auto v35 = v28 == v16;
    const auto v36 = choose(v35, v14, v16);
    const auto v37 = v34 * v36;
    after[0] = v13;
    after[1] = v7;
    after[2] = v28;
    after[3] = v37;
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
struct Step_d19d3c884de1235 {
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
    const auto v35 = v16 - v34;
    const auto v36 = v35 > v19;
    const auto v37 = choose(v36, v17, v19);
    const auto v38 = v31 == v19;
    const auto v39 = choose(v38, v17, v19);
    const auto v40 = v37 * v39;
    after[0] = v16;
    after[1] = v7;
    after[2] = v31;
    after[3] = v40;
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
struct Step_03d5f34187121e3 {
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
    const auto v16 = v14 - v15;
    const auto v17 = math::constant<V>(0.0);
    const auto v18 = v16 > v17;
    const auto v19 = choose(v18, v7, v17);
    const auto v20 = v7 - v19;
    const auto v21 = v14 * v20;
    const auto v22 = setting[4];
    const auto v23 = v21 * v22;
    const auto v24 = setting[5];
    const auto v25 = v19 * v24;
    const auto v26 = v23 + v25;
    const auto v27 = setting[6];
    const auto v28 = v2 * v27;
    const auto v29 = setting[7];
    const auto v30 = v26 * v29;
    const auto v31 = v28 + v30;
    after[0] = v14;
    after[1] = v31;
    after[2] = v19;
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
struct Step_51266f2adbfebcd {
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
    const auto v19 = v17 - v18;
    const auto v20 = math::constant<V>(0.0);
    const auto v21 = v19 > v20;
    const auto v22 = choose(v21, v10, v20);
    const auto v23 = v10 - v22;
    const auto v24 = v17 * v23;
    const auto v25 = setting[5];
    const auto v26 = v24 * v25;
    const auto v27 = setting[6];
    const auto v28 = v22 * v27;
    const auto v29 = v26 + v28;
    const auto v30 = setting[7];
    const auto v31 = v2 * v30;
    const auto v32 = setting[8];
    const auto v33 = v29 * v32;
    const auto v34 = v31 + v33;
    after[0] = v17;
    after[1] = v34;
    after[2] = v22;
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
struct Step_ce3ac34a86e4cb1 {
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
    const auto v13 = v12 - v10;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = v13 > v14;
    const auto v16 = math::constant<V>(1.0);
    const auto v17 = choose(v15, v16, v14);
    after[0] = v12;
    after[1] = v6;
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
struct Step_610f7dab1cbb797 {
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
    const auto v16 = v15 - v13;
    const auto v17 = math::constant<V>(0.0);
    const auto v18 = v16 > v17;
    const auto v19 = math::constant<V>(1.0);
    const auto v20 = choose(v18, v19, v17);
    after[0] = v15;
    after[1] = v9;
    after[2] = v20;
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
struct Step_10bcd1faa525b55 {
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
    const auto v13 = v12 - v10;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = v13 > v14;
    const auto v16 = math::constant<V>(1.0);
    const auto v17 = choose(v15, v16, v14);
    after[0] = v12;
    after[1] = v6;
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
struct Step_f6661c3814630ea {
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
    const auto v16 = v15 - v13;
    const auto v17 = math::constant<V>(0.0);
    const auto v18 = v16 > v17;
    const auto v19 = math::constant<V>(1.0);
    const auto v20 = choose(v18, v19, v17);
    after[0] = v15;
    after[1] = v9;
    after[2] = v20;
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
struct Step_c40d566d9106e8c {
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
    const auto v14 = v12 - v13;
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = v14 > v15;
    const auto v17 = choose(v16, v9, v15);
    after[0] = v12;
    after[1] = v6;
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
struct Step_04452921a2fa602 {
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
    const auto v17 = v15 - v16;
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = v17 > v18;
    const auto v20 = choose(v19, v12, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v20;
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
struct Step_64104db16c0d499 {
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
    const auto v14 = v12 - v13;
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = v14 > v15;
    const auto v17 = choose(v16, v9, v15);
    after[0] = v12;
    after[1] = v6;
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
struct Step_768a6d3c0751b1c {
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
    const auto v17 = v15 - v16;
    const auto v18 = math::constant<V>(0.0);
    const auto v19 = v17 > v18;
    const auto v20 = choose(v19, v12, v18);
    after[0] = v15;
    after[1] = v9;
    after[2] = v20;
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
struct Step_7a5c1f88c7f74a2 {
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
    const auto v10 = v8 - v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = v10 > v11;
    const auto v13 = math::constant<V>(1.0);
    const auto v14 = choose(v12, v13, v11);
    after[0] = v8;
    after[1] = v5;
    after[2] = v14;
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
struct Step_6c30ebb76f7e12d {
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
    const auto v14 = v12 - v13;
    const auto v15 = math::constant<V>(0.0);
    const auto v16 = v14 > v15;
    const auto v17 = math::constant<V>(1.0);
    const auto v18 = choose(v16, v17, v15);
    after[0] = v12;
    after[1] = v9;
    after[2] = v18;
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
struct Step_aa047dffba0fb77 {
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
    const auto v33 = v25 - v32;
    const auto v34 = v33 > v4;
    const auto v35 = math::constant<V>(1.0);
    const auto v36 = choose(v34, v35, v4);
    const auto v37 = v25 > v32;
    const auto v38 = choose(v37, v32, v25);
    after[0] = v38;
    after[1] = v31;
    after[2] = v36;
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
struct Step_7cc186c55efbd58 {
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
    const auto v36 = v28 - v35;
    const auto v37 = v36 > v4;
    const auto v38 = math::constant<V>(1.0);
    const auto v39 = choose(v37, v38, v4);
    const auto v40 = v28 > v35;
    const auto v41 = choose(v40, v35, v28);
    after[0] = v41;
    after[1] = v34;
    after[2] = v39;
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
struct Step_33db6f861e07a1e {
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
    const auto v9 = v8 - v6;
    const auto v10 = math::constant<V>(0.0);
    const auto v11 = v9 > v10;
    const auto v12 = math::constant<V>(1.0);
    const auto v13 = choose(v11, v12, v10);
    after[0] = v8;
    after[1] = v0;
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
struct Step_edba0c0bdd76dca {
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
    const auto v12 = v11 - v9;
    const auto v13 = math::constant<V>(0.0);
    const auto v14 = v12 > v13;
    const auto v15 = math::constant<V>(1.0);
    const auto v16 = choose(v14, v15, v13);
    after[0] = v11;
    after[1] = v5;
    after[2] = v16;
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
struct Step_40140590a78d89e {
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
    const auto v9 = v8 - v6;
    const auto v10 = math::constant<V>(0.0);
    const auto v11 = v9 > v10;
    const auto v12 = math::constant<V>(1.0);
    const auto v13 = choose(v11, v12, v10);
    after[0] = v8;
    after[1] = v0;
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
struct Step_4dfdd33dc5fe248 {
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
    const auto v12 = v11 - v9;
    const auto v13 = math::constant<V>(0.0);
    const auto v14 = v12 > v13;
    const auto v15 = math::constant<V>(1.0);
    const auto v16 = choose(v14, v15, v13);
    after[0] = v11;
    after[1] = v5;
    after[2] = v16;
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
struct Step_009489556a512a0 {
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
    const auto v10 = v8 - v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = v10 > v11;
    const auto v13 = choose(v12, v5, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v13;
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
struct Step_1182569c5897ded {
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
    const auto v13 = v11 - v12;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = v13 > v14;
    const auto v16 = choose(v15, v8, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v16;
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
struct Step_3cec013b4d0e91e {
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
    const auto v10 = v8 - v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = v10 > v11;
    const auto v13 = choose(v12, v5, v11);
    after[0] = v8;
    after[1] = v0;
    after[2] = v13;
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
struct Step_df79a2422791f95 {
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
    const auto v13 = v11 - v12;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = v13 > v14;
    const auto v16 = choose(v15, v8, v14);
    after[0] = v11;
    after[1] = v5;
    after[2] = v16;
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
struct Step_071ee657b26ba7e {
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
    const auto v6 = v4 - v5;
    const auto v7 = math::constant<V>(0.0);
    const auto v8 = v6 > v7;
    const auto v9 = math::constant<V>(1.0);
    const auto v10 = choose(v8, v9, v7);
    after[0] = v4;
    after[1] = v0;
    after[2] = v10;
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
struct Step_d9bf5ecab8bc256 {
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
    const auto v10 = v8 - v9;
    const auto v11 = math::constant<V>(0.0);
    const auto v12 = v10 > v11;
    const auto v13 = math::constant<V>(1.0);
    const auto v14 = choose(v12, v13, v11);
    after[0] = v8;
    after[1] = v5;
    after[2] = v14;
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
struct Step_afdd1603de42a47 {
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
    const auto v13 = v12 - v4;
    const auto v14 = math::constant<V>(0.0);
    const auto v15 = v13 > v14;
    const auto v16 = math::constant<V>(1.0);
    const auto v17 = choose(v15, v16, v14);
    const auto v18 = v6 * v9;
    const auto v19 = v2 * v7;
    const auto v20 = v18 + v19;
    after[0] = v12;
    after[1] = v20;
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
struct Step_f6b8bad01dcd743 {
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
    const auto v16 = v15 - v4;
    const auto v17 = math::constant<V>(0.0);
    const auto v18 = v16 > v17;
    const auto v19 = math::constant<V>(1.0);
    const auto v20 = choose(v18, v19, v17);
    const auto v21 = v6 * v9;
    const auto v22 = v2 * v7;
    const auto v23 = v21 + v22;
    after[0] = v15;
    after[1] = v23;
    after[2] = v20;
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
  if (call.digest == 0x6c941f58593434d) call.step = run_pass<Step_6c941f58593434d, T>;
  if (call.digest == 0xd19d3c884de1235) call.step = run_pass<Step_d19d3c884de1235, T>;
  if (call.digest == 0x03d5f34187121e3) call.step = run_pass<Step_03d5f34187121e3, T>;
  if (call.digest == 0x51266f2adbfebcd) call.step = run_pass<Step_51266f2adbfebcd, T>;
  if (call.digest == 0xce3ac34a86e4cb1) call.step = run_pass<Step_ce3ac34a86e4cb1, T>;
  if (call.digest == 0x610f7dab1cbb797) call.step = run_pass<Step_610f7dab1cbb797, T>;
  if (call.digest == 0x10bcd1faa525b55) call.step = run_pass<Step_10bcd1faa525b55, T>;
  if (call.digest == 0xf6661c3814630ea) call.step = run_pass<Step_f6661c3814630ea, T>;
  if (call.digest == 0xc40d566d9106e8c) call.step = run_pass<Step_c40d566d9106e8c, T>;
  if (call.digest == 0x04452921a2fa602) call.step = run_pass<Step_04452921a2fa602, T>;
  if (call.digest == 0x64104db16c0d499) call.step = run_pass<Step_64104db16c0d499, T>;
  if (call.digest == 0x768a6d3c0751b1c) call.step = run_pass<Step_768a6d3c0751b1c, T>;
  if (call.digest == 0x7a5c1f88c7f74a2) call.step = run_pass<Step_7a5c1f88c7f74a2, T>;
  if (call.digest == 0x6c30ebb76f7e12d) call.step = run_pass<Step_6c30ebb76f7e12d, T>;
  if (call.digest == 0xaa047dffba0fb77) call.step = run_pass<Step_aa047dffba0fb77, T>;
  if (call.digest == 0x7cc186c55efbd58) call.step = run_pass<Step_7cc186c55efbd58, T>;
  if (call.digest == 0x126d17b22610731) call.step = run_pass<Step_126d17b22610731, T>;
  if (call.digest == 0x33db6f861e07a1e) call.step = run_pass<Step_33db6f861e07a1e, T>;
  if (call.digest == 0xedba0c0bdd76dca) call.step = run_pass<Step_edba0c0bdd76dca, T>;
  if (call.digest == 0x40140590a78d89e) call.step = run_pass<Step_40140590a78d89e, T>;
  if (call.digest == 0x4dfdd33dc5fe248) call.step = run_pass<Step_4dfdd33dc5fe248, T>;
  if (call.digest == 0x009489556a512a0) call.step = run_pass<Step_009489556a512a0, T>;
  if (call.digest == 0x1182569c5897ded) call.step = run_pass<Step_1182569c5897ded, T>;
  if (call.digest == 0x3cec013b4d0e91e) call.step = run_pass<Step_3cec013b4d0e91e, T>;
  if (call.digest == 0xdf79a2422791f95) call.step = run_pass<Step_df79a2422791f95, T>;
  if (call.digest == 0x071ee657b26ba7e) call.step = run_pass<Step_071ee657b26ba7e, T>;
  if (call.digest == 0xd9bf5ecab8bc256) call.step = run_pass<Step_d9bf5ecab8bc256, T>;
  if (call.digest == 0xafdd1603de42a47) call.step = run_pass<Step_afdd1603de42a47, T>;
  if (call.digest == 0xf6b8bad01dcd743) call.step = run_pass<Step_f6b8bad01dcd743, T>;
}
