// Polynomials for t in [-1, 1]. Written by tools/fit_special.py; do not edit.

// erf(x) / x, where t = 2 x^2 - 1.
T fitted_erf_ratio(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)1.23164017e-06;
    sum = sum * t - 1.76690808e-05;
    sum = sum * t + 2.17511990e-04;
    sum = sum * t - 2.28541953e-03;
    sum = sum * t + 1.98524977e-02;
    sum = sum * t - 1.40536097e-01;
    sum = sum * t + 9.65468739e-01;
#else
    T sum = (T)-3.8078827395263415e-13;
    sum = sum * t + 9.2112512583482653e-12;
    sum = sum * t - 2.0352284048994670e-10;
    sum = sum * t + 4.1157514975886457e-09;
    sum = sum * t - 7.5115692866008898e-08;
    sum = sum * t + 1.2233827638116999e-06;
    sum = sum * t - 1.7537169441124826e-05;
    sum = sum * t + 2.1751715603563404e-04;
    sum = sum * t - 2.2854855611441132e-03;
    sum = sum * t + 1.9852496688984218e-02;
    sum = sum * t - 1.4053608902271711e-01;
    sum = sum * t + 9.6546873866986727e-01;
#endif
    return sum;
}

// (x + 1/2) erfcx(x), where t = (x - 4) / (x + 4).
T fitted_erfcx_ratio(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)5.71040864e-05;
    sum = sum * t - 1.24218365e-04;
    sum = sum * t - 3.54566394e-04;
    sum = sum * t + 2.54113479e-03;
    sum = sum * t - 8.11519599e-03;
    sum = sum * t + 1.85702293e-02;
    sum = sum * t - 3.31595220e-02;
    sum = sum * t + 4.68701027e-02;
    sum = sum * t - 5.05204704e-02;
    sum = sum * t + 3.40480875e-02;
    sum = sum * t + 7.68988436e-03;
    sum = sum * t - 6.98105432e-02;
    sum = sum * t + 6.16497559e-01;
#else
    T sum = (T)-1.3297998451213446e-10;
    sum = sum * t + 4.6558724891162862e-10;
    sum = sum * t + 1.5847940957824086e-09;
    sum = sum * t - 6.1734330219117646e-09;
    sum = sum * t - 1.0280324637849600e-08;
    sum = sum * t + 5.3169278092974420e-08;
    sum = sum * t + 3.8734963635089707e-08;
    sum = sum * t - 4.1054695212802838e-07;
    sum = sum * t + 1.4598666889815060e-07;
    sum = sum * t + 2.8533022074478669e-06;
    sum = sum * t - 5.6106435061767429e-06;
    sum = sum * t - 1.2198873211218208e-05;
    sum = sum * t + 7.5310745006202355e-05;
    sum = sum * t - 9.9628573305455940e-05;
    sum = sum * t - 3.7888663068654779e-04;
    sum = sum * t + 2.5159850338287446e-03;
    sum = sum * t - 8.0988670298996323e-03;
    sum = sum * t + 1.8583757763277836e-02;
    sum = sum * t - 3.3165182906093486e-02;
    sum = sum * t + 4.6866417499547203e-02;
    sum = sum * t - 5.0519533018150278e-02;
    sum = sum * t + 3.4048527127334541e-02;
    sum = sum * t + 7.6898260513098022e-03;
    sum = sum * t - 6.9810558420281152e-02;
    sum = sum * t + 6.1649755931277628e-01;
#endif
    return sum;
}

// erfinv(x) / x, where w = -log(1 - x^2) and t = w / 2 - 1.
T fitted_erfinv_centre(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)-5.11504681e-06;
    sum = sum * t + 1.67351612e-05;
    sum = sum * t + 3.91358267e-05;
    sum = sum * t - 3.11064840e-04;
    sum = sum * t + 2.43224629e-04;
    sum = sum * t + 3.45467039e-03;
    sum = sum * t - 1.35372955e-02;
    sum = sum * t - 7.87253151e-03;
    sum = sum * t + 4.99536143e-01;
    sum = sum * t + 1.37721521e+00;
#else
    T sum = (T)-1.7897308292137446e-11;
    sum = sum * t + 6.7855739394312566e-11;
    sum = sum * t + 1.6026427797743115e-10;
    sum = sum * t - 1.2687421843638001e-09;
    sum = sum * t + 5.7685264321189631e-10;
    sum = sum * t + 1.3822776166187246e-08;
    sum = sum * t - 3.5493879517337235e-08;
    sum = sum * t - 8.6954701282396246e-08;
    sum = sum * t + 6.0195512667254900e-07;
    sum = sum * t - 2.6249149442310469e-07;
    sum = sum * t - 6.6027785340156828e-06;
    sum = sum * t + 1.7679913192989598e-05;
    sum = sum * t + 4.0568689877736184e-05;
    sum = sum * t - 3.1196612521764469e-04;
    sum = sum * t + 2.4260961196210821e-04;
    sum = sum * t + 3.4550046285044323e-03;
    sum = sum * t - 1.3537186958166480e-02;
    sum = sum * t - 7.8725741671265281e-03;
    sum = sum * t + 4.9953613774150163e-01;
    sum = sum * t + 1.3772152115148184e+00;
#endif
    return sum;
}

// erfinv(x) / (x sqrt(w)), where w = -log(1 - x^2) and t = 5 (sqrt(w) - 7/2) / 8.
T fitted_erfinv_flank(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)1.35261420e-04;
    sum = sum * t - 1.62888296e-04;
    sum = sum * t - 4.62814227e-04;
    sum = sum * t + 8.35795761e-04;
    sum = sum * t + 1.29842054e-04;
    sum = sum * t - 1.50807306e-03;
    sum = sum * t + 2.44912345e-03;
    sum = sum * t - 3.11028358e-03;
    sum = sum * t + 3.25700514e-03;
    sum = sum * t - 2.64192631e-03;
    sum = sum * t + 1.27842283e-03;
    sum = sum * t + 1.68610661e-03;
    sum = sum * t - 8.96608103e-03;
    sum = sum * t + 2.48561324e-02;
    sum = sum * t + 9.52995920e-01;
#else
    T sum = (T)3.7809993273520022e-08;
    sum = sum * t - 2.7526664276826531e-08;
    sum = sum * t - 3.3395972435817488e-07;
    sum = sum * t + 3.5742729336724778e-07;
    sum = sum * t + 1.1238545918163863e-06;
    sum = sum * t - 1.7373404870515247e-06;
    sum = sum * t - 1.2942127668848072e-06;
    sum = sum * t + 3.5947549227397961e-06;
    sum = sum * t - 1.3505037974352199e-06;
    sum = sum * t - 5.8982161570509268e-07;
    sum = sum * t + 1.0922195385166599e-06;
    sum = sum * t - 6.9308075996597217e-06;
    sum = sum * t + 1.6223373241661543e-05;
    sum = sum * t - 1.3428020627161875e-05;
    sum = sum * t - 1.7125207585104447e-05;
    sum = sum * t + 7.2191640374904566e-05;
    sum = sum * t - 1.0719641992654304e-04;
    sum = sum * t + 4.0279677893607261e-05;
    sum = sum * t + 1.7188207823848312e-04;
    sum = sum * t - 4.1809043614199945e-04;
    sum = sum * t + 4.1023050214940667e-04;
    sum = sum * t + 1.3723962967820768e-04;
    sum = sum * t - 1.2200677109535810e-03;
    sum = sum * t + 2.4334460980066988e-03;
    sum = sum * t - 3.2179891654713333e-03;
    sum = sum * t + 3.2629796512787636e-03;
    sum = sum * t - 2.6208042779475370e-03;
    sum = sum * t + 1.2775060157296412e-03;
    sum = sum * t + 1.6842529393480536e-03;
    sum = sum * t - 8.9660315293761412e-03;
    sum = sum * t + 2.4856179921063131e-02;
    sum = sum * t + 9.5299591916672965e-01;
#endif
    return sum;
}

// erfinv(x) / (x sqrt(w)), where w = -log(1 - x^2) and t = 9 (log(w) - 39/8) / 16.
T fitted_erfinv_tail(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)1.19831039e-05;
    sum = sum * t - 4.77652444e-05;
    sum = sum * t + 1.02117520e-04;
    sum = sum * t - 7.72857292e-05;
    sum = sum * t - 5.44329116e-04;
    sum = sum * t + 2.98090780e-03;
    sum = sum * t - 8.01466251e-03;
    sum = sum * t + 1.23836792e-02;
    sum = sum * t + 9.91135830e-01;
#else
    T sum = (T)-1.6768891620345905e-08;
    sum = sum * t + 1.4677779178251003e-08;
    sum = sum * t + 1.1732872909661190e-07;
    sum = sum * t - 1.0725601341181568e-07;
    sum = sum * t - 3.5386565680411574e-07;
    sum = sum * t + 3.2962069153724783e-07;
    sum = sum * t + 6.2254625028073449e-07;
    sum = sum * t - 5.8168580748224238e-07;
    sum = sum * t - 7.1864247119567499e-07;
    sum = sum * t + 6.6506857593363638e-07;
    sum = sum * t + 5.7613453714063320e-07;
    sum = sum * t - 5.2186436039289001e-07;
    sum = sum * t - 3.2972911791862285e-07;
    sum = sum * t + 2.8859809006247570e-07;
    sum = sum * t + 1.3648588898799166e-07;
    sum = sum * t - 1.1353080036829497e-07;
    sum = sum * t - 4.4976210343182452e-08;
    sum = sum * t + 5.5043206217718574e-08;
    sum = sum * t - 6.7906237363880734e-08;
    sum = sum * t + 1.4627175807101725e-07;
    sum = sum * t + 5.3503755823727867e-08;
    sum = sum * t - 2.2033162671076189e-06;
    sum = sum * t + 1.2183766677681873e-05;
    sum = sum * t - 4.3433518103499606e-05;
    sum = sum * t + 1.0184095849874869e-04;
    sum = sum * t - 8.0364993042860255e-05;
    sum = sum * t - 5.4421207914545449e-04;
    sum = sum * t + 2.9817385685051473e-03;
    sum = sum * t - 8.0146785212723733e-03;
    sum = sum * t + 1.2383618037820478e-02;
    sum = sum * t + 9.9113583024084206e-01;
#endif
    return sum;
}

// log(gamma(2 + x)) / x, where t = 2 x.
T fitted_log_gamma_ratio(T t)
{
#pragma OPENCL FP_CONTRACT ON
#if BITS == 32
    T sum = (T)-9.91647838e-07;
    sum = sum * t + 4.45583532e-06;
    sum = sum * t - 1.85287140e-05;
    sum = sum * t + 8.99633409e-05;
    sum = sum * t - 4.61636102e-04;
    sum = sum * t + 2.57270383e-03;
    sum = sum * t - 1.68380703e-02;
    sum = sum * t + 1.61233509e-01;
    sum = sum * t + 4.22784335e-01;
#else
    T sum = (T)2.1270762170785405e-12;
    sum = sum * t - 8.8691730508411571e-12;
    sum = sum * t + 2.8075860826633894e-11;
    sum = sum * t - 1.2049490071353507e-10;
    sum = sum * t + 5.3524559714714044e-10;
    sum = sum * t - 2.3086762989770807e-09;
    sum = sum * t + 1.0012492369578580e-08;
    sum = sum * t - 4.3870817464596282e-08;
    sum = sum * t + 1.9425327031438992e-07;
    sum = sum * t - 8.7169913550515413e-07;
    sum = sum * t + 3.9817930886596668e-06;
    sum = sum * t - 1.8636779701881278e-05;
    sum = sum * t + 9.0328447844899125e-05;
    sum = sum * t - 4.6159693930862339e-04;
    sum = sum * t + 2.5726010534725418e-03;
    sum = sum * t - 1.6838075263298901e-02;
    sum = sum * t + 1.6123351671205663e-01;
    sum = sum * t + 4.2278433509846713e-01;
#endif
    return sum;
}
